// Checks what comes from outside, once. Only replicas load this module.
import { z } from "zod";
import { DEFAULT_QUEUE, QUEUE_PATTERN, type Submission } from "../submissions.js";
import { messageOf, RejectedError } from "../errors.js";
import { outputIds } from "../ids.js";
import { DEFAULT_LIMITS, MAX_ENVELOPE_BYTES } from "../limits.js";
import { type Envelope, type InvalidMessage, type Message, PROTOCOL_VERSION } from "../messages.js";
import { MAX_MINIMUM_SHAPES } from "../questions.js";
import { MAX_BUNDLES } from "../requests.js";
import { amounts, count, labels, millis, name } from "./primitives.js";
import { address, by, cursor, message, newId, op, replyTo, sender, sending, submission, userKey } from "./schemas.js";
import { partitionConfig } from "./tenant-schema.js";
import { clip, formatSize } from "../units.js";
import { LONGEST_LOGS } from "../usage.js";
import { LIST_NAMES } from "../lists.js";
import { LONGEST_PAGE } from "../views.js";
import { weighSubmission } from "./weight.js";
import { unpack, unpackOuter } from "./wire.js";
import { RUN_STATES } from "../runs.js";
import { RANGE_NAMES } from "../series.js";

const names = z.array(name).max(256);
const nodeCommand = z.discriminatedUnion("op", [
  op("drain", { isDrained: z.boolean() }),
  op("resize", { capacity: amounts }),
  op("foreign", { id: name, amounts }),
  op("decommission", {}),
  op("restart", {}),
  op("logs", { pid: count.nullable(), bytes: count.max(LONGEST_LOGS) }),
]);
const text = z.string().max(4096);
const paths = z.array(text);
const question = z.discriminatedUnion("op", [
  op("grants", { viewer: z.object({ user: name, groups: names }) }),
  op("status", {}),
  op("list", {
    list: z.enum(LIST_NAMES),
    filter: z.object({ job: text, name: text, state: text, node: text, queue: text }).partial(),
    limit: z.int().min(1).max(LONGEST_PAGE),
    after: text.nullable(),
  }),
  op("job", { id: text }),
  op("explain", { id: text }),
  op("demand", {}),
  op("meters", {}),
  op("dump", {}),
  op("submit", { submission }),
  op("result", { deployment: name, key: text }),
  op("follow", { deployment: name, key: text, after: cursor }),
  op("send", { ...sending, queue: text }),
  op("clearCache", { task: text.nullable(), queue: text.nullable() }),
  op("cancel", { id: text, force: z.boolean(), by: name, isRun: z.boolean().optional() }),
  op("runs", {
    filter: z
      .object({
        ...{ id: text, key: text, exact: z.boolean(), task: text, deployment: text, job: text, queue: text },
        ...{ state: z.enum(RUN_STATES), since: z.number(), until: z.number(), error: text, cause: text },
      })
      .partial(),
    before: text.nullable(),
    from: z.number().optional(),
    limit: z
      .int()
      .min(1)
      .max(10 * LONGEST_PAGE),
  }),
  op("run", { id: text }),
  op("rerun", {
    ...{ id: text, kind: z.enum(["message", "call", "tick", "task"]), key: text, deployment: text.nullable() },
    ...{ queue: text, user: text, owner: text, call: z.instanceof(Uint8Array), force: z.boolean() },
  }),
  op("pause", { deployment: text, isPaused: z.boolean() }),
  op("series", { filter: z.object({ range: z.enum(RANGE_NAMES), node: text.optional(), queue: text.optional() }) }),
  op("minimum", { user: name, bundles: z.array(z.object({ demand: amounts, labels, count })).max(MAX_MINIMUM_SHAPES) }),
]);
const grants = z.object({ user: name, see: paths, submit: paths, act: paths }).nullable();
const profile = z.discriminatedUnion("role", [
  z.object({
    role: z.literal("driver"),
    name,
    queue: z.string().regex(QUEUE_PATTERN).default(DEFAULT_QUEUE),
    tags: labels,
    priority: z.number(),
    asked: z.string().max(4096).nullable().optional(),
    user: name.optional(),
    groups: names.optional(),
    osGroups: names.optional(),
    gang: z
      .object({
        members: z.int().min(1).max(MAX_BUNDLES),
        demand: amounts,
        timeout: millis,
        style: z.enum(["hard", "soft"]),
      })
      .optional(),
    isControlOnly: z.boolean().optional(),
    refreshesCache: z.boolean().optional(),
    showsProgress: z.boolean().optional(),
  }),
  z.object({
    role: z.literal("node"),
    name,
    capacity: amounts,
    labels,
    isDrained: z.boolean().optional(),
    peer: z.string().max(300).optional(),
  }),
]);
const fromSender = { sender, address, confirmed: count };
const envelope = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("hello"), protocol: count, address, profile }),
  z.object({
    kind: z.literal("batch"),
    ...fromSender,
    seq: count,
    messages: z.array(z.unknown()),
  }),
  z.object({ kind: z.literal("beat"), ...fromSender, handled: count }),
  z.object({ kind: z.literal("status"), address }),
  z.object({ kind: z.literal("question"), address, grants, question }),
  z.object({ kind: z.literal("node"), address, name, command: nodeCommand }),
  z.object({ kind: z.literal("config"), serial: count, checksum: name, partitions: z.array(partitionConfig) }),
  z.object({
    kind: z.literal("produced"),
    submissions: z.array(submission),
    refusals: z.array(z.object({ key: userKey, to: replyTo, reason: z.string() })).default([]),
  }),
]);
/** What every version of the protocol has in its hello. */
const anyHello = z.object({ kind: z.literal("hello"), protocol: count, address });

function explain({ issues: [issue] }: z.ZodError): string {
  return clip(`${z.core.toDotPath(issue?.path ?? []) || "the message"}: ${issue?.message}`, 300);
}

const made = z.object({
  by: by.catch(undefined),
  type: z.unknown().optional(),
  request: count.optional().catch(undefined),
  id: newId.optional().catch(undefined),
  calls: z.array(z.object({ id: newId.optional().catch(undefined) })).catch([]),
  spec: z.object({ returns: z.int().min(1).max(DEFAULT_LIMITS.returns) }).catch({ returns: 1 }),
});

/** Replaces a message, keeping the ids that it would have made so that they fail and nobody waits for them. */
export function invalidate(raw: unknown, reason: string): InvalidMessage {
  const { data } = made.safeParse(raw);
  if (!data) return { type: "invalid", reason, ids: [] };
  const roots = [data.id, ...data.calls.map((each) => each.id)].filter((each) => each !== undefined);
  const outputs = roots.flatMap((root) => outputIds(root, data.spec.returns));
  return {
    type: "invalid",
    reason,
    ids: outputs,
    by: data.by,
    ...(data.type === "request" && { request: data.request }),
  };
}

// Compiled to plain functions, since every message passes through these.
const compiled = { message: z.compile(message), submission: z.compile(submission), envelope: z.compile(envelope) };

function parseMessage(raw: unknown): Message {
  const result = compiled.message.safeParse(raw);
  return result.success ? result.data : invalidate(raw, `it is malformed (${explain(result.error)})`);
}

/** Why the leader would not take this submission, which would cost it the whole envelope. */
export function submissionProblem(candidate: Submission): string | undefined {
  if (weighSubmission(candidate) > MAX_ENVELOPE_BYTES / 2) return "it is too large once it is read. Split it";
  const { error } = compiled.submission.safeParse(candidate);
  return error && explain(error);
}

/** Checks an envelope but not the messages in it, which is all that ingress needs to route it. */
export function openEnvelope(packed: Uint8Array, read = unpackOuter): z.infer<typeof envelope> {
  if (packed.length > MAX_ENVELOPE_BYTES) {
    throw new RejectedError(`The envelope is larger than ${formatSize(MAX_ENVELOPE_BYTES)}.`);
  }
  let raw: unknown;
  try {
    raw = read(packed);
  } catch (cause) {
    throw new RejectedError(`The envelope is not MessagePack: ${clip(messageOf(cause), 100)}`);
  }
  const hello = (raw as Envelope | null)?.kind === "hello" ? anyHello.safeParse(raw).data : undefined;
  if (hello && hello.protocol !== PROTOCOL_VERSION) {
    // Its profile may have any shape, and the core only answers that the versions differ.
    return { ...hello, profile: { role: "driver", name: "unknown", queue: DEFAULT_QUEUE, tags: [], priority: 0 } };
  }
  const result = compiled.envelope.safeParse(raw);
  if (!result.success) throw new RejectedError(`The envelope is malformed (${explain(result.error)}).`);
  return result.data;
}

/** Throws if the envelope is malformed. A malformed message in a sound envelope is rejected alone. */
export function parseEnvelope(packed: Uint8Array): Envelope {
  const opened = openEnvelope(packed, unpack);
  return opened.kind === "batch" ? { ...opened, messages: opened.messages.map(parseMessage) } : opened;
}
