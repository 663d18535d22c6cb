import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { TaskConfig } from "../../client/runtime.js";
import { CrashError, messageOf, UsageError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/messages.js";
import { formatSize, show } from "../../protocol/units.js";
import type { Encoded } from "../../protocol/values.js";
import { cacheFileName } from "../protocol.js";
import type { FileValue, Setup } from "../protocol.js";
import { Code } from "./code.js";
import type { Line } from "./line.js";
import { SharedValues } from "./shared.js";

/** What all attempts in one executor have in common: its ids, its code and its files. */
export class Workspace {
  readonly code = new Code();
  readonly shared = new SharedValues();
  private readonly specs = new WeakMap<TaskConfig, TaskSpec>();
  private counter = 0;

  constructor(
    readonly setup: Setup,
    readonly line: Line,
  ) {}

  mint(): ObjectId {
    return `${this.setup.idPrefix}${this.nextName()}` as ObjectId;
  }

  bind(config: TaskConfig): TaskSpec {
    if (!this.code.has(config.spec.name)) {
      throw new UsageError(
        `Task ${show(config.spec.name)} was declared while a task ran, so other executors do not know it: ` +
          "declare it at the top level of a module, and import that module statically.",
      );
    }
    let spec = this.specs.get(config);
    if (!spec) this.specs.set(config, (spec = { ...config.spec, code: this.setup.code }));
    return spec;
  }

  makeFolder(): string {
    const path = join(this.setup.folder, `task-${this.nextName()}`);
    mkdirSync(path, { recursive: true });
    return path;
  }

  /** Throws `CrashError` if the disk is full, so that the task is tried again. */
  write({ bytes, refs }: Encoded): FileValue {
    const name = this.nextName();
    const path = join(this.setup.folder, name);
    try {
      mkdirSync(this.setup.folder, { recursive: true });
      writeFileSync(path, bytes);
    } catch (error) {
      rmSync(path, { force: true });
      const what = `Node ${show(this.setup.nodeName)} could not write a value of ${formatSize(bytes.length)} to its disk`;
      throw new CrashError(`${what} (${messageOf(error)}). Free some space, or give it another --dir.`);
    }
    return { kind: "file", name, size: bytes.length, crc32: crc32(bytes), refs };
  }

  remove({ name }: FileValue): void {
    rmSync(join(this.setup.folder, name), { force: true });
  }

  readCached(key: string): Promise<Uint8Array> {
    return readFile(join(this.setup.cacheFolder, cacheFileName(key)));
  }

  private nextName(): string {
    return (++this.counter).toString(36);
  }
}
