// The kinds of queue that heddle declares, and whether a queue that exists keeps its messages.
import type { Options } from "amqplib";
import { messageOf } from "../protocol/errors.js";

const TYPE = "x-queue-type";
const LIMIT = "x-delivery-limit";
/** RabbitMQ 3 takes -1 for a limit that every redelivery is past. This one also stays right after an upgrade to 4. */
const UNREACHABLE_LIMIT = 2 ** 31 - 1;
const LEAST_SAFE_LIMIT = 1_000_000;
const MOST_ARGUMENTS = 32;
const MISMATCH = /inequivalent arg '([^']+)' .* but current is (?:none|(?:the value )?'(.*?)'(?: of type|"?$))/;

/** For producers' messages. It is declared with `quorumQueueOn`. */
export const QUORUM_QUEUE: Options.AssertQueue = { durable: true, arguments: { [TYPE]: "quorum" } };
/** For drivers' batches, which their senders repeat until the core has them. */
export const CLASSIC_QUEUE: Options.AssertQueue = { durable: true, arguments: { [TYPE]: "classic" } };

function hasDefaultLimit(version: string): boolean {
  return Number.parseInt(version) >= 4;
}

/** RabbitMQ 4 would otherwise drop a message that has been delivered 20 times, as while replicas keep failing. */
export function quorumQueueOn(version: string): { durable: true; arguments: Record<string, unknown> } {
  return { durable: true, arguments: { [TYPE]: "quorum", [LIMIT]: hasDefaultLimit(version) ? -1 : UNREACHABLE_LIMIT } };
}

function limitProblem(version: string, limit: unknown): string | undefined {
  if (typeof limit !== "number")
    return hasDefaultLimit(version) ? `has no ${LIMIT}, so it drops a message after 20 redeliveries` : undefined;
  if (limit >= LEAST_SAFE_LIMIT || (limit < 0 && hasDefaultLimit(version))) return undefined;
  return `has ${LIMIT} ${limit}, so it drops a message ${limit > 0 ? `after ${limit} redeliveries` : "at its first redelivery"}`;
}

/**
 * Why a queue that exists would lose messages, with the remedy. AMQP cannot read a queue's arguments, but the refusal of
 * a declaration names one that differs. Undefined also if the server does not tell, as to a user who may not declare.
 */
export async function whyLossy(
  version: string,
  declare: (options: Options.AssertQueue) => Promise<unknown>,
): Promise<string | undefined> {
  const found = quorumQueueOn(version).arguments;
  const remedy = `Move its messages out and delete it. heddle then declares it, with ${LIMIT} ${String(found[LIMIT])}`;
  for (let tries = 0; tries < MOST_ARGUMENTS; tries++) {
    const refusal = await declare({ durable: true, arguments: found }).then(() => undefined, messageOf);
    if (refusal === undefined) {
      const problem = limitProblem(version, found[LIMIT]);
      return problem && `${problem}. ${remedy}`;
    }
    const [, name, value] = MISMATCH.exec(refusal) ?? [];
    if (name === "durable" || name === "auto_delete") return `does not outlast a restart. ${remedy}`;
    // Only quorum queues count deliveries.
    if (name === undefined || name === TYPE) return undefined;
    if (value === undefined) delete found[name];
    else found[name] = /^(-?\d+|true|false)$/.test(value) ? JSON.parse(value) : value;
  }
  return undefined;
}
