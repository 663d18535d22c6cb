// A retried generator makes its refs anew, under other ids. So in its items a ref counts as what it was made of.
import { createHash } from "node:crypto";
import { hashData, hashValue } from "../../protocol/values/hash.js";
import { type ObjectId, outputIds } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Encoded, EncodedArguments } from "../../protocol/values/values.js";
import { piecesNow } from "../../support/files.js";
import type { FileSource } from "../runtime.js";

/** The hashes of the refs that a generator has made and still holds. */
export class RefHashes {
  private readonly hashes = new Map<ObjectId, string>();

  /** Any other ref counts as its id, which for one in its arguments is the same in each attempt. */
  readonly of = (id: ObjectId): string => this.hashes.get(id) ?? id;

  noteValue(id: ObjectId, value: Encoded): void {
    this.hashes.set(id, hashValue(value, this.of));
  }

  noteList(id: ObjectId, members: ObjectId[]): void {
    this.hashes.set(id, hashData(["list", members.map(this.of)]));
  }

  noteCall(id: ObjectId, { name, returns, method }: TaskSpec, args: EncodedArguments): void {
    // What an actor answers depends on its state.
    if (method) return;
    const call = hashData([name, hashValue(args, this.of), args.inputs.map(this.of)]);
    outputIds(id, returns).forEach((output, index) => this.hashes.set(output, `${call}:${index}`));
  }

  noteFile(id: ObjectId, { path, file }: FileSource): void {
    const content = createHash("sha256");
    for (const piece of piecesNow(path)) content.update(piece);
    this.hashes.set(id, hashData([file, content.digest()]));
  }

  forget(id: ObjectId): void {
    this.hashes.delete(id);
  }
}
