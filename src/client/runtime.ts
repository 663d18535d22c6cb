import type { EventPage, Topic } from "../protocol/events.js";
import type { FileInfo } from "../protocol/values/files.js";
import type { BlobContent } from "../protocol/frames.js";
import type { JobId, Millis, ObjectId } from "../protocol/ids.js";
import type { Limits } from "../protocol/limits.js";
import type { ClientMessage } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { Status } from "../protocol/status.js";
import type { Encoded } from "../protocol/values/values.js";
import type { Scope } from "./objects/scope.js";

/** A task's spec before it is bound to shipped code. */
export interface TaskConfig {
  /** The file that declares it. */
  module: string | undefined;
  spec: Omit<TaskSpec, "code">;
}

export interface FileSource {
  path: string;
  file: FileInfo;
  /** It is heddle's own, and may be moved or removed. */
  isSpare: boolean;
  /** Stands for the `s3://` object that it is a copy of. */
  source?: string | undefined;
}

/** What the SDK needs of the process that it runs in. A driver is one; so is each attempt in an executor. */
export interface Runtime {
  readonly job: JobId;
  /** In a standing job or a retry, what goes into the ids of keyed calls. */
  readonly keyScope?: string | undefined;
  readonly limits: Limits;
  /** For a driver: how long the cluster has left its last word unanswered. */
  readonly unansweredFor?: Millis;
  /** For a driver: its cluster's executors see its disk. */
  readonly sharesDisk?: boolean | undefined;
  mint(): ObjectId;
  send(message: ClientMessage): void;
  /** Gives the same object for the same config, so that its calls can share a message. */
  bind(config: TaskConfig): TaskSpec;
  /** Makes an object of a value that is too large for a message. */
  upload(id: ObjectId, value: Encoded): void;
  /** The bytes are the caller's alone. */
  read(content: BlobContent, signal?: AbortSignal): Promise<Uint8Array>;
  /** The bytes of a packed value, if they can be had at once. */
  readNow?(content: BlobContent): Uint8Array | undefined;
  /** The value, if it is one typed array and can be had without a copy. */
  readArray?(content: BlobContent): Promise<ArrayBufferView | undefined>;
  /** Makes an object of a file that is too large for a message. */
  uploadFile(id: ObjectId, source: FileSource): void;
  /** Writes a blob to `path`. One that will not be changed `mayShare` the cached copy. */
  download(content: BlobContent, path: string, mayShare: boolean, signal?: AbortSignal): Promise<void>;
  /** A new, empty folder, which goes when the attempt or the job ends. */
  scratch(): string;
  /** Marks a wait for other tasks. An attempt gives its CPU back meanwhile, and has it again when this resolves. */
  waiting<T>(promise: Promise<T>): Promise<T>;
  /** For a driver: its scope in the partition that has a deployment's key. */
  scopeOfKey?(deployment: string, key: string): Promise<Scope>;
  status(): Promise<Status>;
  events(topic: Topic, after: number): Promise<EventPage[]>;
}
