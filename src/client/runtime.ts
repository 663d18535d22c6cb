import type { EventPage, Topic } from "../protocol/events.js";
import type { BlobContent } from "../protocol/frames.js";
import type { JobId, ObjectId } from "../protocol/ids.js";
import type { Limits } from "../protocol/limits.js";
import type { ClientMessage, TaskSpec } from "../protocol/messages.js";
import type { Status } from "../protocol/status.js";
import type { Encoded } from "../protocol/values.js";

/** A task's spec before it is bound to shipped code. */
export interface TaskConfig {
  /** The file that declares it. */
  module: string | undefined;
  spec: Omit<TaskSpec, "code">;
}

/** What the SDK needs of the process that it runs in. A driver is one; so is each attempt in an executor. */
export interface Runtime {
  readonly job: JobId;
  /** In a job that never ends, the root task to which keyed calls belong. */
  readonly keyScope?: string | undefined;
  readonly limits: Limits;
  mint(): ObjectId;
  send(message: ClientMessage): void;
  /** Gives the same object for the same config, so that its calls can share a message. */
  bind(config: TaskConfig): TaskSpec;
  /** Makes an object of a value that is too large for a message. */
  upload(id: ObjectId, value: Encoded): void;
  /** The bytes are the caller's alone. */
  read(content: BlobContent, signal?: AbortSignal): Promise<Uint8Array>;
  /** Marks a wait for other tasks. An attempt gives its CPU back meanwhile, and has it again when this resolves. */
  waiting<T>(promise: Promise<T>): Promise<T>;
  status(): Promise<Status>;
  events(topic: Topic, after: number): Promise<EventPage[]>;
}
