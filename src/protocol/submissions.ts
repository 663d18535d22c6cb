// Messages about work that outlives its caller: deployments, producers' submissions, keys, names and schedules.
import { parseWellFormedText } from "./checks.js";
import { parseDate } from "./dates.js";
import { UsageError } from "./errors.js";
import type { Millis, ObjectId } from "./ids.js";
import type { Blob } from "./messages.js";
import type { AnyTaskOptions } from "./options.js";
import type { Trace } from "./trace.js";
import { show } from "./units.js";
import type { TaskRow } from "./views.js";

export const DEFAULT_QUEUE = "root.default";
export const QUEUE_PATTERN = /^root(\.[a-z0-9_:#/@-]{1,64}){1,32}$/;
export const DEFAULT_TTL: Millis = 24 * 3600_000;
/** How long an answered message without a key is remembered, in case its broker delivers it again. */
export const BRIEF_TTL: Millis = 5 * 60_000;
export const LONGEST_KEY = 512;
/** With room for what ingress and schedules add to a key. */
export const LONGEST_STORED_KEY = LONGEST_KEY + 64;

/** A tenant queue's full path. Case does not count, and `root.` may be left out. */
export function parseQueue(value: unknown, what: string): string {
  const path = typeof value === "string" ? value.toLowerCase().replace(/^(?!root(\.|$))/, "root.") : "";
  if (QUEUE_PATTERN.test(path)) return path;
  throw new UsageError(`${what} must be a tenant queue's path, such as "root.ml.batch", not ${show(value)}.`);
}

/** One version of a deployment. */
export interface Version {
  /** Of its code. */
  hash: string;
  deployedAt: Millis;
  tasks: [name: string, options: AnyTaskOptions][];
}

export const OVERLAPS = ["allow", "skip"] as const;

export interface Timetable {
  cron: string;
  tz: string;
  overlap: (typeof OVERLAPS)[number];
  /** How long each run's key lasts. */
  ttl: Millis;
}

/** Where a producer wants its answer. */
export interface ReplyTo {
  broker: "amqp" | "bullmq";
  queue: string;
  correlationId: string | null;
}

/** One task of a producer's message. */
export interface Step {
  /** Where it is in the message, such as `tasks.a.`. */
  path: string;
  task: string;
  /** As JSON, which keeps users' names as they are. `stepOptions` reads it. */
  options: string | null;
  args: Uint8Array | Blob;
  /** Each is an earlier step or a kept name. */
  inputs: ({ step: number } | { name: string; path: string })[];
  /** The addresses of its `$file` values, if it has any. */
  files?: string[] | undefined;
}

/** A producer's message as it came, so that it can be sent again from the dead letters. */
export interface Original {
  broker: ReplyTo["broker"];
  trace?: Trace | undefined;
  body: Uint8Array;
  /** What the broker knew it by, if anything. */
  messageId: string | null;
  replyTo: ReplyTo | null;
  /** Whom RabbitMQ has validated as its sender. */
  user?: string | undefined;
}

export type ProducerAnswer =
  | { key: string; ok: true; value: unknown }
  | { key: string; ok: true; url: string; expires: string; contentType: string; size: number }
  | { key: string; ok: false; error: { code: string; message: string } };

/** An answer as the core gives it: a large one is yet to be signed, and a small one that was `spilled` to S3 to be read. */
export type Draft =
  | ProducerAnswer
  | { key: string; blob: Blob; contentType: string; lasts: Millis }
  | { key: string; spilled: Blob; refs: ObjectId[] };

/** A key whose work has not ended, with the state of the task that makes its result. */
export interface Pending extends Pick<TaskRow, "state" | "attempt" | "progress"> {
  key: string;
}

export interface Submission {
  deployment: string;
  /** The start of a version's hash. */
  version: string | null;
  key: string;
  /** The hash of its tasks and their arguments. A submission that release 0.1 left in the inbox has none. */
  hash?: string | undefined;
  /** The hash of their JSON, which is all that a key of release 0.1 can be compared with. */
  fingerprint: string;
  ttl: Millis;
  /** Its producer has named neither a key nor a `ttl`, so once it is answered, it lasts only `BRIEF_TTL`. */
  isBrief?: boolean | undefined;
  retry: boolean;
  /** Each after those that it needs. */
  steps: Step[];
  result: number;
  original: Original;
  /** Set if it starts nothing, and is for the workflow that has its key. Its one step has the name and the value. */
  send?: { id: string | null } | undefined;
  /** Set if it is to be rejected whatever it says. */
  problem?: string | undefined;
}

/** What a replica has taken from the brokers. It is not numbered: keys make a second copy harmless. */
export interface Produced {
  kind: "produced";
  submissions: Submission[];
  /** Messages that ingress has made dead letters, and whose producers are yet to be told. */
  refusals: { key: string; to: ReplyTo; reason: string }[];
}

export function stepOptions(text: string): AnyTaskOptions {
  const options = JSON.parse(text) as Omit<AnyTaskOptions, "delay"> & { delay?: number | string | { $date: string } };
  const { delay, ...rest } = options;
  return delay === undefined ? rest : { ...rest, delay: typeof delay === "object" ? parseDate(delay.$date) : delay };
}

/** A replica uploads large arguments under this name, which says when, just before it appends their message. */
export function ingressUploader(partition: string, now: Millis): string {
  return `${partition}.ingress-${Math.floor(now)}`;
}

export function ingressTimeOf(uploader: string): Millis | undefined {
  const time = /\.ingress-(\d+)$/.exec(uploader)?.[1];
  return time === undefined ? undefined : Number(time);
}

export function parseKey(key: unknown, what: string): string {
  return parseWellFormedText(key, what, LONGEST_KEY);
}
