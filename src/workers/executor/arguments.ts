// From an assignment to the arguments of a function.
import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { runningTask } from "../../client/context.js";
import { markReceived } from "../../client/files/placing.js";
import { materialize, type Share } from "../../client/objects/reading.js";
import { type Arguments, joinArguments, setAt } from "../../protocol/arguments.js";
import { type LocalFile, safeFileName } from "../../protocol/values/files.js";
import type { BatchedCall, Content } from "../../protocol/frames.js";
import { NOT_SMALL, readSmall } from "../../protocol/values/small-values.js";
import type { Attempt } from "./attempt.js";

/** A copy of a user's `s3://` object, in a folder of the attempt's. */
export async function download(attempt: Attempt, url: string): Promise<LocalFile> {
  const path = join(attempt.scratch(), safeFileName(basename(url)));
  await attempt.external({ op: "download", url, path });
  return markReceived({ path, size: statSync(path).size }, { form: "file", name: basename(path), isExecutable: false });
}

async function withFiles(attempt: Attempt, values: unknown[], files: NonNullable<Arguments[2]>): Promise<unknown[]> {
  for (const [place, url] of files) setAt(values, place, await download(attempt, url));
  return values;
}

/** The last of `values` has the plain arguments, and the others are its inputs. */
function joinAll(attempt: Attempt, values: unknown[]): unknown[] | Promise<unknown[]> {
  const parts = values.pop() as Arguments;
  const joined = joinArguments(parts, values);
  return parts[2]?.length ? withFiles(attempt, joined, parts[2]) : joined;
}

function contentsOf({ args, inputs, refs }: Pick<BatchedCall, "args" | "inputs" | "refs">): Content[] {
  return args ? [...inputs, { kind: "inline", bytes: args, refs }] : inputs;
}

/** With its files `unplaced`, the caller says when it is done reading. `keep` takes large values instead. */
export function readArguments(attempt: Attempt, files?: "unplaced", keep?: Share): unknown[] | Promise<unknown[]> {
  const { args, inputs } = attempt.assignment;
  const small = args && inputs.length === 0 ? (readSmall(args) as Arguments | typeof NOT_SMALL) : NOT_SMALL;
  if (small !== NOT_SMALL && !small[2]?.length) return small[0];
  const contents = contentsOf(attempt.assignment);
  const isShared = attempt.spec.readonly && args !== null;
  const share = args ? (keep ?? (isShared ? attempt.executor.shared.share : undefined)) : undefined;
  const manner = files ?? (isShared ? "shared" : "placed");
  // An actor may keep what it is given.
  const origin = attempt.life || attempt.spec.life ? "found" : "argument";
  const read = (): unknown[] | Promise<unknown[]> =>
    materialize(attempt.scope, contents, { origin, share, files: manner });
  const values = attempt.life && inputs.length > 0 ? runningTask.run(attempt, read) : read();
  const finish = (all: unknown[]): unknown[] | Promise<unknown[]> => {
    if (!files && inputs.some(({ kind }) => kind !== "inline")) attempt.doneReading();
    return joinAll(attempt, all);
  };
  return Array.isArray(values) ? finish(values) : values.then(finish);
}

/** Those of another call in its batch, whose refs nothing keeps for this attempt. */
export async function readBatched(attempt: Attempt, call: BatchedCall): Promise<unknown[]> {
  return joinAll(attempt, await materialize(attempt.scope, contentsOf(call), { origin: "found" }));
}
