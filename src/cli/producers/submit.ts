import { randomUUID } from "node:crypto";
import { consume, openForeignQueue, removeQueue } from "../../broker/bullmq.js";
import { notify } from "../../client/report.js";
import { unknownDeployment } from "../../handlers/deployments.js";
import type { Version } from "../../protocol/durable.js";
import { UsageError } from "../../protocol/errors.js";
import { show } from "../../protocol/units.js";
import { SUBMIT_QUEUE } from "../../replica/producers/republish.js";
import { readRows } from "../../store/deployments.js";
import { deferred, tryWithin } from "../../support/time.js";
import { printJsonLine } from "../output.js";
import { withStore } from "../session.js";
import type { Store } from "../session.js";
import { readMessages } from "./messages.js";
import type { MessageFlags, Outgoing } from "./messages.js";

const JOBS_AT_ONCE = 500;

/** The scheduler would say the same, but only in a dead letter, after this command has ended. */
async function checkNames({ redis, cluster }: Store, messages: Outgoing[]): Promise<void> {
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

async function publish(
  { redis, cluster }: Store,
  messages: Outgoing["json"][],
  onSent?: (sent: Outgoing["json"][]) => void,
): Promise<void> {
  const queue = openForeignQueue(redis, cluster, SUBMIT_QUEUE);
  for (let first = 0; first < messages.length; first += JOBS_AT_ONCE) {
    const chunk = messages.slice(first, first + JOBS_AT_ONCE);
    await queue.addBulk(chunk.map((data) => ({ name: "message", data, opts: { removeOnComplete: true } })));
    onSent?.(chunk);
  }
}

/** A line that rewrites itself on a terminal, and a line every few seconds elsewhere. */
function progressLine(describe: () => string): { clear(): void; end(): void } {
  const { stderr } = process;
  const clear = (): void => void (stderr.isTTY && stderr.write("\r\x1b[K"));
  const timer = setInterval(
    () => (clear(), stderr.write(stderr.isTTY ? describe() : `${describe()}\n`)),
    stderr.isTTY ? 100 : 5000,
  );
  return { clear, end: () => (clearInterval(timer), clear(), void stderr.write(`${describe()}\n`)) };
}

async function publishAndWait(store: Store, messages: Outgoing["json"][]): Promise<number> {
  const { redis, settings, cluster } = store;
  const replyTo = `answers-${randomUUID()}`;
  // Counted by key, since a failover may repeat an answer.
  const awaited = new Map<unknown, number>();
  for (const { key } of messages) awaited.set(key, (awaited.get(key) ?? 0) + 1);
  const tally = { answered: 0, failed: 0 };
  const ended = deferred<number>();
  const progress = progressLine(() => `${tally.answered} of ${messages.length} answered, ${tally.failed} failed`);
  const consumer = consume(settings, replyTo, { concurrency: 64, shared: false }, async (answer) => {
    const { key, ok } = answer as { key: string; ok: boolean };
    const copies = awaited.get(key);
    if (!copies) return;
    awaited.set(key, copies - 1);
    progress.clear();
    printJsonLine(answer);
    tally.failed += ok ? 0 : 1;
    if (++tally.answered === messages.length) ended.resolve(tally.failed > 0 ? 1 : 0);
  });
  process.once(
    "SIGINT",
    () => (notify(`The work goes on: "heddle result KEY" shows each answer.`), ended.resolve(130)),
  );
  try {
    await publish(
      store,
      messages.map((json) => ({ ...json, replyTo })),
    );
    return await ended.promise;
  } finally {
    progress.end();
    await consumer.close();
    await tryWithin(2000, removeQueue(redis, cluster, replyTo));
  }
}

export function submit(words: string[], flags: MessageFlags & { wait?: boolean }): Promise<number> {
  return withStore(async (store) => {
    const read = await readMessages(words, flags, store.settings.maxMessageSize);
    await checkNames(store, read);
    const replying = flags.wait && read.find(({ json }) => json.replyTo !== undefined);
    if (replying)
      throw new UsageError(`${replying.origin}replyTo: with --wait the answers come here. Leave one of the two out.`);
    const messages = read.map(({ json }) => ({ key: randomUUID(), ...json }));
    if (flags.wait) return publishAndWait(store, messages);
    await publish(store, messages, (sent) => sent.forEach(({ deployment, key }) => printJsonLine({ deployment, key })));
    return 0;
  });
}
