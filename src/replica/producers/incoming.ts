// Producers' messages as each broker hands them over, in one shape.
import { randomUUID } from "node:crypto";
import type { ConsumeMessage } from "amqplib";
import type { Job } from "bullmq";
import { amqpQueueName } from "../../broker/amqp.js";
import { tickOf } from "../../broker/bullmq-repeat.js";
import { dataAsWritten } from "../../broker/bullmq.js";
import { LONGEST_KEY, type Original, stepOptions } from "../../protocol/submissions.js";
import { RejectedError } from "../../protocol/errors.js";
import {
  addressOf,
  checkNumbers,
  checkSize,
  messageText,
  parseJson,
  parseMessage,
} from "../../protocol/producers/producer.js";
import type { ParsedMessage } from "../../protocol/producers/producer.js";
import { OWN_QUEUE } from "../../protocol/producers/producer-schema.js";
import { skimFields } from "./skim.js";
import { clip, show } from "../../protocol/units.js";
import { openSeal, SEAL_HEADER } from "./seal.js";
import { traceIn } from "../../protocol/trace.js";

const AMQP_PROPERTIES = ["replyTo", "correlationId", "messageId", "userId"] as const;
type AmqpProperty = (typeof AMQP_PROPERTIES)[number];
const LONGEST_PROPERTY = 255;
/** Starts the id that an AMQP message is given if it has none. */
const MADE_UP = "heddle-";

export interface Incoming {
  original: Original & { messageId: string };
  key: string;
  /** The message, or why it is invalid. */
  message: ParsedMessage | RejectedError;
  serial: string | undefined;
}

/** That of its first step that has one. */
function serialOf(message: Incoming["message"]): string | undefined {
  if (message instanceof RejectedError) return undefined;
  for (const { options } of message.steps) {
    const serial = options?.includes('"serial"') ? stepOptions(options).serial : undefined;
    if (serial !== undefined) return serial;
  }
}

function attempt<T>(parse: () => T): T | RejectedError {
  try {
    return parse();
  } catch (error) {
    return error instanceof RejectedError ? error : new RejectedError(`The message cannot be read: ${String(error)}.`);
  }
}

/** An id that its producer has chosen may be sent again on purpose, so only a message without one can be brief. */
function read(original: Original, limit: number, hasOwnId: boolean): Incoming {
  const { broker, body, user } = original;
  const text = attempt(() => messageText(body));
  // An oversized message is only skimmed for its address, since parsing it could take long.
  const json =
    typeof text === "string" ? attempt(() => (body.length > limit ? skimFields(text) : parseJson(text))) : text;
  const message = attempt(() => {
    checkSize(body.length, limit);
    if (json instanceof RejectedError) throw json;
    checkNumbers(text as string);
    const parsed = parseMessage(json);
    return hasOwnId ? { ...parsed, isBrief: false } : parsed;
  });
  const { key, replyTo: queue } = addressOf(json);
  const replyTo =
    original.replyTo ?? (queue === undefined ? null : { broker: "bullmq" as const, queue, correlationId: null });
  const messageId = original.messageId ?? MADE_UP + randomUUID();
  const trace = traceIn(json) ?? original.trace;
  return {
    original: { broker, body, messageId, replyTo, user, ...(trace && { trace }) },
    key: key ?? messageId,
    message,
    serial: serialOf(message),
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
  const messageId = text("messageId");
  const hasOwnId = messageId?.startsWith(MADE_UP) === false;
  const incoming = read({ broker: "amqp", body: content, messageId, replyTo, user, trace }, limit, hasOwnId);
  const wrong = AMQP_PROPERTIES.find((name) => !isText(name));
  return wrong
    ? { ...incoming, message: new RejectedError(`The property ${wrong} is not UTF-8 text. Send it as text.`) }
    : incoming;
}

/** An answer in one of the cluster's own queues would be read as a message, so not even the refusal goes there. */
export function withoutOwnReplyQueue(incoming: Incoming, cluster: string): Incoming {
  const { broker, queue = "" } = incoming.original.replyTo ?? {};
  const prefix = amqpQueueName(cluster, "");
  if (broker !== "amqp" || !queue.startsWith(prefix) || !OWN_QUEUE.test(queue.slice(prefix.length))) return incoming;
  const message = new RejectedError(`replyTo: ${show(queue)} is one of heddle's own queues. Name a queue of yours.`);
  return { ...incoming, original: { ...incoming.original, replyTo: null }, message };
}

/** For a message that heddle itself has published again. */
export function unsealed(incoming: Incoming, seal: unknown, secret: string): Incoming {
  const user = openSeal(seal, incoming.original, secret);
  if (user !== undefined) return { ...incoming, original: { ...incoming.original, user } };
  const reason = `${SEAL_HEADER}: this cluster did not write that header for this message. Remove it, and set userId.`;
  return { ...incoming, message: new RejectedError(reason) };
}

export function fromBullmq(job: Job, limit: number): Incoming {
  // Data that is text is taken for JSON, as a producer that serializes by itself sends it.
  const text = typeof job.data === "string" ? job.data : dataAsWritten(job);
  // BullMQ's own ids start again when a queue is deleted, so those get the job's time.
  const [, wasBrief, earlierId] = /^again(-brief)?:(.+)/s.exec(job.name) ?? [];
  const messageId = earlierId ?? tickOf(job) ?? (job.opts.jobId || `${job.timestamp}-${job.id}`);
  return read(
    { broker: "bullmq", body: Buffer.from(text), messageId: clip(messageId, LONGEST_KEY), replyTo: null },
    limit,
    earlierId ? !wasBrief : Boolean(job.opts.jobId),
  );
}
