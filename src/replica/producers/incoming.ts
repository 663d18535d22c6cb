// Producers' messages as each broker hands them over, in one shape.
import { randomUUID } from "node:crypto";
import type { ConsumeMessage } from "amqplib";
import type { Job } from "bullmq";
import type { Redis } from "ioredis";
import { LONGEST_KEY } from "../../protocol/durable.js";
import type { Original } from "../../protocol/durable.js";
import { RejectedError } from "../../protocol/errors.js";
import { addressOf, checkSize, decodeText, parseJson, parseMessage } from "../../protocol/producer.js";
import type { ParsedMessage } from "../../protocol/producer.js";
import { clip } from "../../protocol/thrown.js";
import { openSeal, SEAL_HEADER } from "./seal.js";
import { traceIn } from "../../protocol/trace.js";

const AMQP_PROPERTIES = ["replyTo", "correlationId", "messageId", "userId"] as const;
type AmqpProperty = (typeof AMQP_PROPERTIES)[number];
const LONGEST_PROPERTY = 255;

export interface Incoming {
  original: Original & { messageId: string };
  key: string;
  /** The message, or why it is invalid. */
  message: ParsedMessage | RejectedError;
}

function attempt<T>(parse: () => T): T | RejectedError {
  try {
    return parse();
  } catch (error) {
    return error instanceof RejectedError ? error : new RejectedError(`The message cannot be read: ${String(error)}.`);
  }
}

function read(original: Original, limit: number): Incoming {
  const { broker, body, user } = original;
  // An oversized message is still read for its address, unless that would itself take long.
  const json = body.length <= 4 * limit ? attempt(() => parseJson(decodeText(body))) : undefined;
  const message = attempt(() => {
    checkSize(body.length, limit);
    if (json instanceof RejectedError) throw json;
    return parseMessage(json);
  });
  const { key, replyTo: queue } = addressOf(json);
  const replyTo =
    original.replyTo ?? (queue === undefined ? null : { broker: "bullmq" as const, queue, correlationId: null });
  const messageId = original.messageId ?? randomUUID();
  const trace = traceIn(json) ?? original.trace;
  return {
    original: { broker, body, messageId, replyTo, user, ...(trace && { trace }) },
    key: key ?? messageId,
    message,
  };
}

export function fromAmqp({ content, properties }: ConsumeMessage, limit: number): Incoming {
  // Bytes that are not UTF-8 grow when they are read as text, and could then never be published again.
  const isText = (name: AmqpProperty): boolean => {
    const value = String(properties[name]);
    return 3 * value.length <= LONGEST_PROPERTY || Buffer.byteLength(value) <= LONGEST_PROPERTY;
  };
  const text = (name: AmqpProperty): string | null =>
    (isText(name) && (properties[name] as string | undefined)) || null;
  const queue = text("replyTo");
  const replyTo = queue ? { broker: "amqp" as const, queue, correlationId: text("correlationId") } : null;
  // RabbitMQ refuses a publish whose userId is not its connection's.
  const user = text("userId") ?? undefined;
  const trace = traceIn(properties.headers);
  const incoming = read({ broker: "amqp", body: content, messageId: text("messageId"), replyTo, user, trace }, limit);
  const wrong = AMQP_PROPERTIES.find((name) => !isText(name));
  return wrong
    ? { ...incoming, message: new RejectedError(`The property ${wrong} is not UTF-8 text. Send it as text.`) }
    : incoming;
}

/** For a message that heddle itself has published again. */
export function unsealed(incoming: Incoming, seal: unknown, secret: string): Incoming {
  const user = openSeal(seal, incoming.original, secret);
  if (user !== undefined) return { ...incoming, original: { ...incoming.original, user } };
  const reason = `${SEAL_HEADER}: this cluster did not write that header for this message. Remove it, and set userId.`;
  return { ...incoming, message: new RejectedError(reason) };
}

export async function fromBullmq(job: Job, redis: Redis, limit: number): Promise<Incoming> {
  let text: string;
  try {
    // Data that is text is taken for JSON, as a producer that serializes by itself sends it.
    text = typeof job.data === "string" ? job.data : JSON.stringify(job.data);
  } catch {
    // Too deep to write again.
    text = (await redis.hget(`${job.queueQualifiedName}:${job.id}`, "data")) ?? "";
  }
  // BullMQ's own ids start again when a queue is deleted, so those get the job's time.
  const messageId = /^again:(.+)/s.exec(job.name)?.[1] ?? (job.opts.jobId || `${job.timestamp}-${job.id}`);
  return read(
    { broker: "bullmq", body: Buffer.from(text), messageId: clip(messageId, LONGEST_KEY), replyTo: null },
    limit,
  );
}
