import {
  chmodSync,
  closeSync,
  copyFileSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { FileSource, TaskConfig } from "../../client/runtime.js";
import { builtInOf } from "../../protocol/built-in.js";
import { CrashError, messageOf, UsageError } from "../../protocol/errors.js";
import type { JobId, Millis, ObjectId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import { formatSize, show } from "../../protocol/units.js";
import type { Encoded } from "../../protocol/values/values.js";
import { CLONE, piecesNow } from "../../support/files.js";
import { cacheFileName, type FileValue, type Setup } from "../protocol.js";
import { Code } from "./code.js";
import type { Stalls } from "./isolation/stalls.js";
import type { NodeChannel } from "./channel.js";
import { SharedValues } from "./shared.js";

/** What all attempts in one executor have in common: its ids, its code and its files. */
export class ExecutorState {
  /** Set before its first attempt. */
  job!: JobId;
  readonly code = new Code();
  readonly shared = new SharedValues();
  private readonly specs = new WeakMap<TaskConfig, TaskSpec>();
  /** Set once it has calls with a `concurrency` and a `timeout`. */
  stalls: Stalls | undefined;
  hasLeftovers = false;
  wasSignalled = false;
  private counter = 0;

  /** It has a `sharedClock` if it runs in its cluster's process, and so sees the tasks that are declared there. */
  constructor(
    readonly setup: Setup,
    readonly channel: NodeChannel,
    readonly sharedClock?: () => Millis,
  ) {}

  noteLeftovers(): void {
    this.hasLeftovers = true;
    this.channel.report({ type: "leftovers" });
  }

  mint(): ObjectId {
    return `${this.setup.idPrefix}${this.nextName()}` as ObjectId;
  }

  bind(config: TaskConfig): TaskSpec {
    if (!this.sharedClock && !this.code.has(config.spec.name) && !builtInOf(config.spec.name)) {
      throw new UsageError(
        `Task ${show(config.spec.name)} was declared while a task ran, so other executors do not know it: ` +
          "declare it at the top level of a module, and import that module statically.",
      );
    }
    let spec = this.specs.get(config);
    if (spec) return spec;
    spec = { ...config.spec, code: this.setup.version, ...(this.sharedClock && { cache: undefined }) };
    this.specs.set(config, spec);
    return spec;
  }

  makeFolder(): string {
    const path = join(this.setup.folder, `task-${this.nextName()}`);
    mkdirSync(path, { recursive: true });
    return path;
  }

  write({ bytes, refs }: Encoded): FileValue {
    const name = this.place(bytes.length, (path) => writeFileSync(path, bytes));
    return { kind: "file", name, size: bytes.length, crc32: crc32(bytes), refs };
  }

  writeParts(parts: Uint8Array[]): FileValue {
    const size = parts.reduce((sum, { length }) => sum + length, 0);
    const name = this.place(size, (path) => {
      const fd = openSync(path, "w");
      try {
        for (const part of parts) writeFileSync(fd, part);
      } finally {
        closeSync(fd);
      }
    });
    return { kind: "file", name, size, crc32: parts.reduce((sum, part) => crc32(part, sum), 0), refs: [] };
  }

  /** Takes a snapshot of a file. */
  take({ path: from, file, isSpare, source }: FileSource): FileValue {
    const { size, nlink } = lstatSync(from);
    // Whoever has another name for it could still change it.
    const mayMove = isSpare && nlink === 1;
    const name = this.place(size, (path) => (mayMove ? renameSync(from, path) : copyFileSync(from, path, CLONE)));
    const value: FileValue = { kind: "file", name, size: 0, crc32: 0, refs: [], file, source };
    chmodSync(join(this.setup.folder, name), 0o644);
    for (const piece of piecesNow(join(this.setup.folder, name))) {
      value.size += piece.length;
      value.crc32 = crc32(piece, value.crc32);
    }
    return value;
  }

  remove({ name }: FileValue): void {
    rmSync(join(this.setup.folder, name), { force: true });
  }

  cachedAt(key: string): string {
    return join(this.setup.cacheFolder, cacheFileName(key));
  }

  /** Throws `CrashError` if the disk is full, so that the task is tried again. */
  private place(size: number, write: (path: string) => void): string {
    const name = this.nextName();
    const path = join(this.setup.folder, name);
    try {
      mkdirSync(this.setup.folder, { recursive: true });
      write(path);
      return name;
    } catch (error) {
      rmSync(path, { force: true });
      const what = `Node ${show(this.setup.nodeName)} could not write a value of ${formatSize(size)} to its disk`;
      throw new CrashError(`${what} (${messageOf(error)}). Free some space, or give it another --dir.`);
    }
  }

  private nextName(): string {
    return (++this.counter).toString(36);
  }
}
