// The shapes of the messages that come from outside. Only replicas load this module.
import { z } from "zod";
import { LONGEST_META, LONGEST_TERM } from "../call-terms.js";
import { CURSOR_PATTERN, LARGEST_EMITTED } from "../emits.js";
import { LONGEST_KEY, LONGEST_STORED_KEY, OVERLAPS, type Submission } from "../submissions.js";
import { ERROR_NAMES, type ErrorCode } from "../errors.js";
import { TOPICS } from "../events.js";
import { FILE_FORMS, LONGEST_FILE_NAME } from "../values/files.js";
import { type Address, type AttemptId, NAME_PATTERN, type ObjectId, type SenderId } from "../ids.js";
import { LONGEST_CALL_KEY } from "../keys.js";
import { INLINE_LIMIT } from "../limits.js";
import type { Message } from "../messages.js";
import { LARGEST_BATCH, MAX_AHEAD, optionSchemas, type AnyTaskOptions, type TaskSpec } from "../options.js";
import { isPattern, pathProblem } from "../paths.js";
import { MAX_BUNDLES, MAX_POOL_SIZE, type Request, STRATEGIES } from "../requests.js";
import { MAX_STEPS, SWEEP_POLICIES } from "../sweeps.js";
import { MAX_LISTED, MAX_TAGS, MAX_TARGETS_PER_CALL } from "../targets.js";
import { TRACE_PATTERN, type Trace } from "../trace.js";
import { LONGEST_LOGS } from "../usage.js";
import * as primitives from "./primitives.js";
import { ENTRY_KINDS, LONGEST_ENTRY_NAME } from "../workflows.js";

const { amounts, count, millis, name } = primitives;

function id<Id extends string>(pattern: RegExp): z.ZodType<Id> {
  return z.string().regex(pattern) as unknown as z.ZodType<Id>;
}

function copyBytes(source: Uint8Array): Uint8Array {
  const copy = Buffer.allocUnsafe(source.length);
  copy.set(source);
  return copy;
}

/** Copies the bytes, which would otherwise keep their whole batch in memory. */
function bytes(limit: number): z.ZodType<Uint8Array> {
  return z
    .custom<Uint8Array>(
      (value) => value instanceof Uint8Array && value.length <= limit,
      `expected up to ${limit} bytes`,
    )
    .transform(copyBytes);
}

const objectId = id<ObjectId>(/^[\w.:-]{1,200}$/);
export const newId = id<ObjectId>(/^[\w.-]{1,190}$/);
const attempt = id<AttemptId>(/^[\w-]{1,64}$/);
export const sender = id<SenderId>(/^[\w.-]{1,128}$/);
export const address = id<Address>(/^[\w-]{1,64}$/);
const ids = z.array(objectId);
const hash = z.string().regex(/^[0-9a-f]{1,64}$/);
const key = z.string().min(1).max(1024);
const file = z.object({ form: z.enum(FILE_FORMS), name: z.string().max(LONGEST_FILE_NAME), isExecutable: z.boolean() });
const blob = z.object({ key, size: count, crc32: count, file: file.optional(), source: name.optional() });
const error = z.object({
  code: z.enum(Object.keys(ERROR_NAMES) as [ErrorCode]),
  message: z.string().max(65_536),
  cause: bytes(4 * 1024 * 1024).optional(),
});

const inline = z.object({ kind: z.literal("inline"), bytes: bytes(INLINE_LIMIT), refs: ids });
const stored = z.object({ kind: z.literal("blob"), blob, refs: ids, isLocal: z.boolean().optional() });
const packed = z.object({ kind: z.literal("packed"), pack: objectId, range: z.tuple([count, count]) });
const alias = z.object({ kind: z.literal("alias"), target: objectId });
const pattern = z.string().refine((text) => !pathProblem(text), "expected a target's path or a pattern");
const path = pattern.refine((text) => !isPattern(text), "expected a target's path");
const spec = z.object({
  name,
  code: z.string().regex(/^[0-9a-f]{0,64}$/),
  isWorkflow: z.literal(true).optional(),
  batch: z.object({ size: z.int().min(1).max(LARGEST_BATCH), wait: millis }).optional(),
  demand: amounts,
  ...optionSchemas("wire", primitives),
  window: z.int().min(1).max(MAX_AHEAD).optional(),
  group: z.object({ id: objectId, bundle: count.nullable() }).optional(),
  life: z.object({ snapshotEvery: count }).optional(),
  method: z.object({ actor: objectId, name }).optional(),
  targeting: z
    .object({ names: z.array(path).max(MAX_TARGETS_PER_CALL), uses: amounts, killOrphansAfter: millis.nullable() })
    .optional(),
}) as unknown as z.ZodType<TaskSpec>;
const delay = z.union([z.object({ wait: millis }), z.object({ until: z.number() })]);
const trace = id<Trace>(TRACE_PATTERN).optional();
const term = z.string().min(1).max(LONGEST_TERM);
const callTerms = z.object({
  serial: term.optional(),
  debounce: z.object({ key: term, wait: millis, max: millis }).optional(),
  meta: z.string().max(LONGEST_META).optional(),
});
const call = z.object({
  id: newId,
  args: bytes(INLINE_LIMIT).nullable(),
  inputs: ids,
  refs: ids,
  delay: delay.optional(),
  key: z
    .object({ name: z.string().min(1).max(LONGEST_CALL_KEY), hash: name, refs: ids, ttl: millis.optional() })
    .optional(),
  trace,
  terms: callTerms.optional(),
});
const failure = z.object({
  kind: z.enum(["error", "crash", "fatal", "bumped", "stopped", "absent"]),
  error,
  names: z.array(z.string()),
  retryAfter: millis.optional(),
});
const batchResult = z.union([z.object({ task: objectId, value: objectId }), z.object({ task: objectId, failure })]);
export const cursor = z.string().regex(CURSOR_PATTERN).nullable();

function of<Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<Shape & { type: z.ZodLiteral<Type> }> {
  return z.object({ ...shape, type: z.literal(type) });
}

export function op<Op extends string, Shape extends z.ZodRawShape>(
  op: Op,
  shape: Shape,
): z.ZodObject<Shape & { op: z.ZodLiteral<Op> }> {
  return z.object({ ...shape, op: z.literal(op) });
}

export const userKey = z.string().min(1).max(LONGEST_STORED_KEY);
const deployment = z.string().regex(NAME_PATTERN);
// The core parses these itself.
const taskOptions = z.custom<AnyTaskOptions>((value) => typeof value === "object" && value !== null);
const timetable = z.object({ cron: name, tz: name, overlap: z.enum(OVERLAPS), ttl: millis });
const namespace = z.string().max(LONGEST_KEY);
const tags = z.array(name).max(MAX_TAGS);
const targetSettings = z
  .object({
    limits: amounts,
    defaults: amounts,
    rate: z.object({ max: z.int().min(1), per: z.number().positive() }).nullable(),
    tags,
    enabled: z.boolean(),
    replicaOf: path.nullable(),
    killOrphansAfter: millis.nullable(),
  })
  .partial();
const filter = z
  .array(pattern)
  .max(MAX_LISTED)
  .refine((list) => list.filter(isPattern).length <= MAX_STEPS, "too many patterns");
const sweepTerms = z
  .object({
    targets: pattern,
    allow: filter.nullable(),
    deny: filter,
    match: z.string().max(1024).nullable(),
    tags,
    fraction: z.number().min(0).max(1),
    after: z.array(userKey).max(MAX_STEPS),
    priority: z.number().positive(),
    backoff: z.object({ waits: z.array(millis).max(MAX_STEPS), repeats: z.boolean() }),
    killOrphansAfter: millis.nullable(),
    paused: z.boolean(),
  })
  .partial();
export const sending = {
  key: userKey,
  deployment: deployment.nullable(),
  name,
  id: userKey.nullable(),
  bytes: bytes(INLINE_LIMIT),
};
const request = z.discriminatedUnion("op", [
  op("submit", { spec, call, key: userKey.nullable(), ttl: millis, retry: z.boolean() }),
  op("lookup", { key: userKey, deployment: deployment.nullable() }),
  op("keep", { name: userKey, id: objectId }),
  op("drop", { name: userKey }),
  op("secure", { id: objectId, isDeep: z.boolean() }),
  op("schedule", { name: userKey, timetable, spec, call }),
  op("unschedule", { name: userKey }),
  op("deploy", {
    name: deployment,
    hash,
    tasks: z.array(z.tuple([name, taskOptions])),
    keep: z.int().min(1),
    spans: z.array(z.string().regex(NAME_PATTERN)).min(2).optional(),
    filePrefixes: z.array(z.string()).optional(),
  }),
  op("rollback", { name: deployment, version: hash.nullable() }),
  op("undeploy", { name: deployment }),
  op("findActor", { name: userKey, className: name }),
  op("kill", { id: objectId }),
  op("group", {
    bundles: z.array(amounts).min(1).max(MAX_BUNDLES),
    strategy: z.enum(STRATEGIES),
    name: userKey.nullable(),
    detached: z.boolean(),
  }),
  op("findGroup", { name: userKey }),
  op("ungroup", { id: objectId }),
  op("next", { id: objectId, from: count }),
  op("follow", { id: objectId, after: cursor }),
  op("kvSet", { namespace, key: userKey, bytes: bytes(INLINE_LIMIT), ifAbsent: z.boolean() }),
  op("kvGet", { namespace, key: userKey }),
  op("kvDelete", { namespace, key: userKey }),
  op("kvKeys", { namespace, prefix: namespace }),
  op("journal", { from: count }),
  op("send", sending),
  op("reuse", { source: name, upload: objectId.nullable() }),
  op("cursor", { topic: z.enum(TOPICS) }),
  op("setTarget", { path: pattern, settings: targetSettings, mustExist: z.boolean() }),
  op("removeTarget", { path: pattern }),
  op("pauseTarget", { path, wait: millis.nullable() }),
  op("resumeTarget", { path }),
  op("applyTargets", { source: name, list: z.array(z.tuple([pattern, targetSettings])).max(MAX_LISTED) }),
  op("listTargets", { pattern: pattern.nullable(), after: z.string() }),
  op("sweep", { name: userKey, terms: sweepTerms.extend({ targets: pattern }), spec, call }),
  op("changeSweep", { name: userKey, terms: sweepTerms }),
  op("forgive", { name: userKey, target: path.nullable() }),
  op("deleteSweep", { name: userKey }),
  op("sweepStatus", { name: userKey }),
  op("sweepPolicy", { policy: z.enum(SWEEP_POLICIES).nullable() }),
]);

const broker = z.enum(["amqp", "bullmq"]);
export const replyTo = z.object({ broker, queue: name, correlationId: z.string().nullable() });
const step = z.object({
  path: z.string(),
  task: name,
  options: z.string().nullable(),
  args: z.union([bytes(INLINE_LIMIT), blob]),
  inputs: z.array(z.union([z.object({ step: count }), z.object({ name: z.string(), path: z.string() })])),
  files: z.array(z.string()).optional(),
});
export const submission: z.ZodType<Submission> = z
  .object({
    deployment,
    version: hash.nullable(),
    key: userKey,
    fingerprint: name,
    hash: name.optional(),
    ttl: millis,
    isBrief: z.boolean().optional(),
    retry: z.boolean(),
    steps: z.array(step),
    result: count,
    send: z.object({ id: userKey.nullable() }).optional(),
    original: z.object({
      broker,
      trace,
      body: z.instanceof(Uint8Array),
      messageId: z.string().nullable(),
      replyTo: replyTo.nullable(),
      user: name.optional(),
    }),
  })
  .refine(
    ({ steps, result }) =>
      result < steps.length &&
      steps.every(({ inputs }, at) => inputs.every((input) => !("step" in input) || input.step < at)),
    "its steps are out of order",
  );

const terms = z.object({
  name: userKey.nullable(),
  detached: z.boolean(),
  reuse: z.boolean(),
  size: z.int().min(1).max(MAX_POOL_SIZE).nullable(),
});
const share = z.object({ used: z.number().min(0), total: z.number().min(0) });
const usage = z.object({
  cpu: share,
  memory: share,
  disk: share,
  network: z.object({ received: z.number().min(0), sent: z.number().min(0) }),
  cache: share,
  executors: z.array(z.object({ pid: count, job: sender, memory: count, running: count, done: count })),
});
const executorLog = z.object({ pid: count, job: sender, isRunning: z.boolean(), text: z.string().max(LONGEST_LOGS) });
const entryName = z.string().max(LONGEST_ENTRY_NAME);
const entry = z.object({
  name: entryName,
  kind: z.enum(ENTRY_KINDS),
  bytes: bytes(INLINE_LIMIT).nullable(),
  refs: ids,
});
const reach = z.object({ hash, parts: z.array(z.tuple([z.string(), hash])) });
const snapshot = objectId.optional();
export const by = attempt.optional();
export const message: z.ZodType<Message> = z.discriminatedUnion("type", [
  of("submit", { by, spec, calls: z.array(call) }),
  of("actor", { by, id: newId, spec, call, terms }),
  of("yield", { by, position: count, item: z.discriminatedUnion("kind", [inline, alias]), hash: name.optional() }),
  of("emit", { by, bytes: bytes(LARGEST_EMITTED) }),
  of("batched", { by, results: z.array(batchResult).max(LARGEST_BATCH) }),
  of("put", { by, id: newId, value: z.discriminatedUnion("kind", [inline, stored]) }),
  of("all", { by, id: newId, members: ids }),
  of("hold", { by, ids }),
  of("release", { by, ids }),
  of("watch", { by, ids, values: z.boolean() }),
  of("unwatch", { by, ids }),
  of("cancel", { by, ids, force: z.boolean() }),
  of("inspect", { by, request: count, ids }),
  of("request", { by, request: count, body: request }),
  of("record", { by, entry, submit: z.object({ spec, calls: z.array(call) }).optional(), takes: name.optional() }),
  of("suspend", { by, waits: z.object({ wait: millis.nullable(), objects: ids, mail: z.array(name) }) }),
  of("blame", { by, name: entryName }),
  of("digests", { by, hashes: z.array(name), files: name.nullable() }),
  of("otherFiles", { by }),
  of("lost", { by, id: objectId }),
  of("code", {
    hash,
    blob,
    layers: z.array(hash).optional(),
    reaches: z.array(z.tuple([z.string(), reach])).optional(),
  }),
  of("findCode", { hash }),
  of("upload", { id: newId, refs: ids }),
  of("uploaded", { id: objectId, blob }),
  of("uploadFailed", { id: objectId, error }),
  of("finish", { cancel: z.boolean(), cause: z.string().max(2000).optional() }),
  of("join", {}),
  of("renew", { at: z.number() }),
  of("heartbeat", { applied: count, started: z.array(attempt), unstarted: z.array(attempt) }),
  of("drain", {}),
  of("leave", { isForGood: z.boolean().optional() }),
  of("computed", { attempt }),
  of("finished", {
    attempt,
    millis,
    waited: millis.optional(),
    outputs: z.array(z.discriminatedUnion("kind", [inline, stored, alias, packed])),
    snapshot,
  }),
  of("failed", { attempt, failure, snapshot }),
  of("started", { attempt }),
  of("born", { attempt }),
  of("secret", { attempt }),
  of("waits", { attempt, calls: z.array(z.object({ id: attempt, awaited: z.array(objectId) })), isFull: z.boolean() }),
  of("quiet", { attempts: z.array(attempt) }),
  of("late", { job: sender, text: z.string().max(INLINE_LIMIT) }),
  of("returned", { attempts: z.array(attempt) }),
  of("blocked", { attempt, idle: z.boolean().optional(), isLate: z.boolean().optional() }),
  of("resume", { attempt }),
  of("progress", { attempt, fraction: z.number().min(0).max(1) }),
  of("log", { attempt, stream: z.enum(["stdout", "stderr"]), text: z.string().max(INLINE_LIMIT) }),
  of("fetched", { id: objectId, key, size: count, isFromPeer: z.boolean().optional() }),
  of("secure", { id: objectId, key }),
  of("stored", { id: objectId, key, isLost: z.boolean() }),
  of("usage", { usage }),
  of("logs", { address, logs: z.array(executorLog) }),
  of("evicted", { ids }),
  of("executor", { pid: count, job: sender, cause: z.string().max(4096).nullable() }),
  of("discard", { key }),
]);

/** It does not compile if a request has no schema. */
export type UncheckedOps<Op extends never = Exclude<Request["op"], z.infer<typeof request>["op"]>> = Op;
