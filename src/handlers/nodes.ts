// What nodes report, other than the ends of attempts.
import type { AttemptId } from "../protocol/ids.js";
import type { MessageOf } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { weigh } from "../protocol/weight.js";
import { observeDuration } from "../scheduler/durations.js";
import { canRead } from "../state/credit.js";
import { lend } from "../state/ledger.js";
import { addCopy, removeCopy } from "../state/objects.js";
import type { Attempt, Node } from "../state/records.js";
import { reindexNode } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { setAttemptPhase } from "../state/tasks.js";
import { onLost } from "./attempts.js";
import { dropCopy } from "./freeing.js";
import type { Outbox } from "./outbox.js";

export function setNodeState(tables: Tables, node: Node, state: Node["state"]): void {
  node.state = state;
  tables.nodes.touch(node);
  reindexNode(tables, node);
}

export function attemptOn(tables: Tables, node: Node, id: AttemptId): Attempt | undefined {
  const attempt = tables.attempts.get(id);
  return attempt?.node === node ? attempt : undefined;
}

export function markStarted(tables: Tables, attempt: Attempt): void {
  if (attempt.phase === "sent") setAttemptPhase(tables, attempt, "started");
}

/** Up to the last order that the node has applied, its attempts and those in the tables must be the same. */
export function onHeartbeat(tables: Tables, node: Node, report: MessageOf<"heartbeat">, out: Outbox): void {
  const present = new Set([...report.started, ...report.unstarted]);
  for (const id of present)
    if (!attemptOn(tables, node, id)) out.order(node, { type: "stop", attempt: id, force: true });
  for (const id of report.started) {
    const attempt = attemptOn(tables, node, id);
    if (attempt) markStarted(tables, attempt);
  }
  for (const attempt of node.attempts) {
    if (attempt.frame > report.applied || present.has(attempt.id)) continue;
    out.event("warn", `Node ${show(node.profile.name)} does not have attempt ${attempt.id}.`);
    onLost(tables, attempt, `node ${show(node.profile.name)} no longer had it`, out);
  }
}

export function onBlocked(tables: Tables, attempt: Attempt): void {
  if (!attempt.allocation || attempt.allocation.lent) return;
  lend(tables, attempt.allocation);
  // Whatever queues behind a task that waits comes straight back.
  observeDuration(attempt.task, Infinity);
  setAttemptPhase(tables, attempt, attempt.watches?.size ? "blocked" : "resuming");
}

export function onResume(tables: Tables, attempt: Attempt): void {
  if (attempt.phase === "blocked") setAttemptPhase(tables, attempt, "resuming");
}

export function onProgress(tables: Tables, attempt: Attempt, { fraction }: MessageOf<"progress">): void {
  attempt.progress = fraction;
  tables.attempts.touch(attempt);
}

export function onLog(tables: Tables, { task, node }: Attempt, report: MessageOf<"log">, out: Outbox): void {
  const { job, task: spec } = task.spec;
  const driver = tables.senders.get(job.id);
  if (job.owner !== "driver")
    return out.event("info", `[${job.profile.name}: ${spec.name}@${node.profile.name}] ${report.text}`);
  if (!driver) return;
  if (canRead(tables, driver)) {
    const { stream, text } = report;
    return out.reply(job, { type: "log", task: spec.name, node: node.profile.name, stream, text }, weigh(report));
  }
  if (job.warned.has("logs")) return;
  job.warned.add("logs");
  tables.jobs.touch(job);
  out.reply(job, { type: "notice", text: "Tasks print faster than this program reads, so some lines are left out." });
}

export function onFetched(tables: Tables, node: Node, { id, key, size }: MessageOf<"fetched">, out: Outbox): void {
  const totals = tables.changeTotals();
  totals.transfers++;
  totals.transferBytes += size;
  const object = tables.objects.get(id);
  if (object?.state.kind === "blob" && object.state.blob.key === key) addCopy(tables, object, node);
  else dropCopy(node, key, out);
}

export function onEvicted(tables: Tables, node: Node, { ids }: MessageOf<"evicted">): void {
  for (const id of ids) {
    const object = tables.objects.get(id);
    if (object) removeCopy(tables, object, node);
  }
}

function* forgetCopies(tables: Tables, node: Node): Generator<void> {
  for (const object of node.copies) yield removeCopy(tables, object, node);
}

/** Its sender must be gone already. */
export function removeNode(tables: Tables, node: Node, why: string, out: Outbox): void {
  setNodeState(tables, node, "draining");
  for (const attempt of node.attempts) onLost(tables, attempt, `its node ${show(node.profile.name)} ${why}`, out);
  for (const entry of node.outbox.toArray()) tables.outbox.delete(entry);
  tables.nodes.delete(node);
  if (node.copies.size > 0) tables.agenda.add(node.id, forgetCopies(tables, node));
}
