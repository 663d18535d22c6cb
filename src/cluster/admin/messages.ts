// Publishing messages as a producer does, and clearing those that were refused.
import { randomUUID } from "node:crypto";
import { consume, openAsProducer, removeQueue, SUBMIT_QUEUE } from "../../broker/bullmq.js";
import { unknownDeployment } from "../../features/producers/deployments.js";
import { UsageError } from "../../protocol/errors.js";
import type { Version } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { stringifyExactly } from "../../protocol/values/numbers.js";
import { resendLetters } from "../../replica/producers/resend.js";
import type { DeadLetter } from "../../store/dead-letters.js";
import { readRows } from "../../store/deployments.js";
import { tryWithin } from "../../support/time.js";
import { type Session, withDeadLetters, withSession } from "./session.js";

const JOBS_AT_ONCE = 500;

export interface Outgoing {
  /** Where it came from, to start a sentence about it. */
  origin: string;
  json: Record<string, unknown>;
  deployment: string;
  version: string | null;
  tasks: string[];
}

/** The scheduler would say the same, but only in a dead letter, after its producer has gone. */
export async function checkNames({ redis, cluster }: Session, messages: Outgoing[]): Promise<void> {
  const deployments = new Map<string, Version[]>();
  for await (const { id, row } of readRows(redis, cluster, "deployments")) deployments.set(id, row[1]);
  for (const { origin, deployment, version, tasks } of messages) {
    const refuse = (problem: string): UsageError => new UsageError(`${origin}${problem}. Nothing was sent.`);
    const versions = deployments.get(deployment);
    if (!versions) throw refuse(`deployment: ${unknownDeployment(deployment)}`);
    const declared = versions.find(({ hash }) => hash.startsWith(version ?? ""))?.tasks.map(([name]) => name);
    if (!declared) throw refuse(`version: deployment ${show(deployment)} has no version ${version}`);
    const unknown = tasks.find((task) => !declared.includes(task));
    if (unknown)
      throw refuse(`task: deployment ${show(deployment)} has no task ${show(unknown)}. It has ${declared.join(", ")}`);
  }
}

export async function publish(
  { redis, cluster, replicated }: Session,
  messages: Outgoing["json"][],
  onSent?: (sent: Outgoing["json"][]) => void,
): Promise<void> {
  const queue = openAsProducer(redis, cluster, SUBMIT_QUEUE);
  for (let first = 0; first < messages.length; first += JOBS_AT_ONCE) {
    const chunk = messages.slice(first, first + JOBS_AT_ONCE);
    // As text, since BullMQ would write some numbers as others.
    await queue.addBulk(
      chunk.map(stringifyExactly).map((data) => ({ name: "message", data, opts: { removeOnComplete: true } })),
    );
    await replicated();
    onSent?.(chunk);
  }
}

/** Passes on the answer to each message, until `done` settles. */
export async function publishAndListen<T>(
  session: Session,
  messages: Outgoing["json"][],
  onAnswer: (answer: { key: string; ok: boolean }) => void,
  done: Promise<T>,
): Promise<T> {
  const replyTo = `answers-${randomUUID()}`;
  // Counted by key, since a failover may repeat an answer.
  const awaited = new Map<unknown, number>();
  for (const { key } of messages) awaited.set(key, (awaited.get(key) ?? 0) + 1);
  const consumer = consume(session.settings, replyTo, { concurrency: 64, shared: false }, async (data) => {
    const answer = data as { key: string; ok: boolean };
    const copies = awaited.get(answer.key);
    if (!copies) return;
    awaited.set(answer.key, copies - 1);
    onAnswer(answer);
  });
  try {
    const replying = messages.map((json) => ({ ...json, replyTo }));
    return await publish(session, replying).then(() => done);
  } finally {
    await consumer.close();
    await tryWithin(2000, removeQueue(session.redis, session.cluster, replyTo));
  }
}

/** With no ids, all of them. Gives how many there were. */
export function clearDeadLetters(ids: string[], how: "resend" | "discard"): Promise<number> {
  return withSession((session) =>
    withDeadLetters(session, async (letters) => {
      const chosen: DeadLetter[] = [];
      for await (const letter of letters.all()) if (ids.length === 0 || ids.includes(letter.id)) chosen.push(letter);
      const unknown = ids.find((id) => !chosen.some((letter) => letter.id === id));
      if (unknown !== undefined)
        throw new UsageError(`There is no dead letter ${show(unknown)}: see "heddle list dead-letters".`);
      await (how === "discard" ? letters.remove(chosen) : resendLetters(session, letters, chosen));
      return chosen.length;
    }),
  );
}
