// What a node and its executors say to each other.
import type { Result } from "../protocol/chaining.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import type { FileInfo } from "../protocol/files.js";
import type { Assignment, BlobContent, ClientReply } from "../protocol/frames.js";
import type { AttemptId, JobId, Millis, ObjectId } from "../protocol/ids.js";
import type { Limits } from "../protocol/limits.js";
import type { ClientMessage, MessageOf, Output, TaskSpec } from "../protocol/messages.js";
import type { Status } from "../protocol/status.js";
import { parseDuration } from "../protocol/units.js";
import { parsedSetting } from "../support/settings.js";
import type { Environment } from "../support/settings.js";

/** The executor's descriptors: commands in, reports out, and one that closes when its node dies. */
export const COMMAND_FD = 3;
export const REPORT_FD = 4;
export const LIFELINE_FD = 5;

/** A large value that an executor has written into its folder. */
export interface FileValue {
  kind: "file";
  name: string;
  size: number;
  crc32: number;
  refs: ObjectId[];
  /** Set if it is a user's file, and not a serialized value. */
  file?: FileInfo | undefined;
}

/** What an attempt wants done with a user's own `s3://` object. */
export interface ExternalCall {
  op: "download" | "upload" | "list";
  url: string;
  path: string;
}

export interface Setup {
  type: "setup";
  job: JobId;
  /** The hash and the path of its bundle. */
  code: string;
  bundle: string;
  nodeName: string;
  /** Starts the ids that it mints. */
  idPrefix: string;
  limits: Limits;
  folder: string;
  cacheFolder: string;
  /** Folders from which native packages are resolved. */
  installations: string[];
  /** The command of each type of executor that the node has. */
  executorTypes: Record<string, string>;
}

export interface TaskList {
  type: "run";
  /** On the clock of `monotonicNow`. After it, no task but the first is started. */
  deadline: Millis;
  inlineLimit: number;
  assignments: Assignment[];
  /** Each holds from that place in the list until the next. */
  specs: [from: number, spec: TaskSpec][];
  /** For a first task that is sent ahead of its inputs. */
  previous: Result | undefined;
}

/** Attempts that it keeps until they end, with no deadline: an actor's life, its calls, or tasks that run at once. */
export interface Hosting {
  type: "host";
  inlineLimit: number;
  spec: TaskSpec;
  assignments: Assignment[];
}

export type Answer = Status | EventPage[] | string[] | undefined;

export type Command =
  | Setup
  | TaskList
  | Hosting
  | { type: "collect" }
  | { type: "reply"; attempt: AttemptId; reply: ClientReply }
  | { type: "resumed"; attempt: AttemptId }
  | { type: "stop"; attempt: AttemptId; error: ErrorRecord }
  | { type: "answer"; request: number; answer?: Answer; error?: ErrorRecord }
  | { type: "drop"; keys: string[] };

export type Report =
  | { type: "loaded" }
  | { type: "say"; attempt: AttemptId; messages: ClientMessage[] }
  | { type: "putFile"; attempt: AttemptId; id: ObjectId; value: FileValue }
  /** `next` stands for a `began` right after it. */
  | {
      type: "finished";
      attempt: AttemptId;
      millis: Millis;
      outputs: (Output | FileValue)[];
      snapshot?: ObjectId;
      next?: AttemptId;
    }
  | MessageOf<"failed" | "born" | "started">
  /** Its code is about to run. If it computes without a pause, or in another process, no `started` follows soon. */
  | { type: "starting"; attempt: AttemptId }
  /** A hosted attempt is about to run, or has been told of its stop. */
  | { type: "began"; attempt: AttemptId }
  | { type: "heard"; attempt: AttemptId }
  /** Tasks of a list that it will not start. */
  | { type: "skipped"; attempts: AttemptId[] }
  | MessageOf<"blocked" | "resume" | "progress">
  /** Output with no attempt comes from a module's top level, or from what an ended task left running. */
  | (Omit<MessageOf<"log">, "attempt"> & { attempt: AttemptId | null })
  /** Asks for a blob to be in the cache, and to stay there until `read`. */
  | { type: "fetch"; attempt: AttemptId; request: number; content: BlobContent; isUrgent: boolean }
  /** With no key, it has read all its arguments. */
  | { type: "read"; attempt: AttemptId; key: string | null }
  | ({ type: "external"; attempt: AttemptId; request: number } & ExternalCall)
  | { type: "status"; request: number }
  | { type: "events"; request: number; topic: Topic; after: number }
  /** Its state is in doubt, so it should get no more work. */
  | { type: "tainted" };

/** How long an executor may take to import its code, and a foreign one to say hello. */
export function startTimeout(env: Environment): Millis {
  return parsedSetting(env, "HEDDLE_START_TIMEOUT", parseDuration, 120_000);
}

/** The one clock that a node and its executors share. */
export function monotonicNow(): Millis {
  const [seconds, nanos] = process.hrtime();
  return seconds * 1e3 + nanos / 1e6;
}

/** A blob's file in the node's cache. Its uploader and its name are unique together. */
export function cacheFileName(key: string): string {
  return encodeURIComponent(key.split("/").slice(-2).join("+"));
}
