// What a node and its executors say to each other.
import type { LoaderSettings } from "../loader/settings.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import type { FileInfo } from "../protocol/values/files.js";
import type { Assignment, BlobContent, ClientReply } from "../protocol/frames.js";
import type { AttemptId, JobId, Millis, ObjectId } from "../protocol/ids.js";
import type { Limits } from "../protocol/limits.js";
import type { AttemptFailure, ClientMessage, MessageOf, Output } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { Status } from "../protocol/status.js";
import { parseDuration } from "../protocol/units.js";
import { type Environment, settingOrDefault } from "../config/settings.js";

/** The executor's descriptors: commands in, reports out, and one that closes when its node dies. */
export const COMMAND_FD = 3;
export const REPORT_FD = 4;
export const LIFELINE_FD = 5;

/** In an executor's folder: the id of the attempt whose code ran last, among calls with a `concurrency` and a `timeout`. */
export const TURN_FILE = "turn";

/** A large value that an executor has written into its folder. */
export interface FileValue {
  kind: "file";
  name: string;
  size: number;
  crc32: number;
  refs: ObjectId[];
  /** Set if it is a user's file, and not a serialized value. */
  file?: FileInfo | undefined;
  source?: string | undefined;
}

/** What an attempt wants done with a user's own `s3://` object. */
export interface ExternalCall {
  /** `describe` gives the object's tag. */
  op: "download" | "upload" | "list" | "describe";
  url: string;
  path: string;
}

/** Where a version's code is on this node. */
export interface CodeSetup {
  /** The modules to import, each with the tasks that it is known to declare. */
  entries: [path: string, tasks: string[]][];
  /** The one module of a version that format 1 stored. */
  bundle?: string | undefined;
  /** The workspace's root among the shipped files. Undefined for code that is loaded in place. */
  root: string | undefined;
  loader: LoaderSettings;
}

export interface Setup {
  type: "setup";
  /** The hash of its code. */
  version: string;
  code: CodeSetup;
  nodeName: string;
  /** Starts the ids that it mints. */
  idPrefix: string;
  limits: Limits;
  folder: string;
  cacheFolder: string;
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
  /** Comes before its first attempt. Until then it has only imported its code. */
  | { type: "job"; job: JobId }
  | TaskList
  | Hosting
  | { type: "collect" }
  | { type: "ping" }
  | { type: "reply"; attempt: AttemptId; reply: ClientReply }
  | { type: "resumed"; attempt: AttemptId }
  | { type: "stop"; attempt: AttemptId; error: ErrorRecord }
  | { type: "answer"; request: number; answer?: Answer; error?: ErrorRecord }
  | { type: "drop"; keys: string[] };

export type Report =
  /** Unless it `isWhole`, a module has thrown. */
  | { type: "loaded"; isWhole: boolean }
  | { type: "say"; attempt: AttemptId; messages: ClientMessage[] }
  | { type: "putFile"; attempt: AttemptId; id: ObjectId; value: FileValue; isPack?: true }
  /** `next` stands for a `began` right after it. */
  | {
      type: "finished";
      attempt: AttemptId;
      millis: Millis;
      waited?: Millis | undefined;
      outputs: (Output | FileValue)[];
      snapshot?: ObjectId;
      next?: AttemptId;
    }
  | MessageOf<"failed" | "born" | "started" | "waits">
  /** It has failed, but something of it still runs. Its `failed` follows if that stops, which is unlikely if it `isStuck`. */
  | { type: "lingering"; attempt: AttemptId; failure: AttemptFailure; isStuck: boolean }
  /** Its code is about to run. If it computes without a pause, or in another process, no `started` follows soon. */
  | { type: "starting"; attempt: AttemptId }
  /** A hosted attempt is about to run, or has been told of its stop. */
  | { type: "began"; attempt: AttemptId }
  | { type: "heard"; attempt: AttemptId }
  /** Tasks of a list that it will not start. After a `blocked` it starts none of the rest, without saying so. */
  | { type: "skipped"; attempts: AttemptId[] }
  | MessageOf<"blocked" | "resume" | "progress" | "secret">
  /** Output with no attempt comes from a module's top level, or from what an ended task left running. */
  | (Omit<MessageOf<"log">, "attempt"> & { attempt: AttemptId | null })
  /** Asks for a blob to be in the cache, and to stay there until `read`. */
  | { type: "fetch"; attempt: AttemptId; request: number; content: BlobContent; isUrgent: boolean }
  /** With no key, it has read all its arguments. */
  | { type: "read"; attempt: AttemptId; key: string | null }
  | ({ type: "external"; attempt: AttemptId; request: number } & ExternalCall)
  /** Answered once all that the attempt has said is in the inbox, and with Redis's replicas. */
  | { type: "sync"; attempt: AttemptId; request: number }
  | { type: "status"; request: number }
  | { type: "events"; request: number; topic: Topic; after: number }
  | MessageOf<"quiet">
  | Omit<MessageOf<"late">, "job">
  /** The event loop was blocked for this long, by a call or by something else. */
  | { type: "stalled"; by: AttemptId | null; millis: Millis }
  /** Answers a `ping`, after all that it had to say before. */
  | { type: "pong" }
  /** The process groups that must die with it, besides its own. */
  | { type: "groups"; groups: number[] }
  /** A task that succeeded has left something running, so a crash may not be the fault of the next. */
  | { type: "leftovers" }
  /** Its tasks must not run beside others that wait in `get`. */
  | { type: "unshareable" }
  /** It was sent SIGTERM, and its child processes may have been too. */
  | { type: "signalled" }
  /** Its state is in doubt, so it should get no more work. */
  | { type: "tainted" };

/** An attempt's last report. */
export type Ending = Extract<Report, { type: "finished" | "failed" }>;

/** How long an executor may take to import its code, and a foreign one to say hello. */
export function startTimeout(env: Environment): Millis {
  return settingOrDefault(env, "HEDDLE_START_TIMEOUT", parseDuration);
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
