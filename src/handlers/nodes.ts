// What nodes report, other than the ends of attempts.
import type { AttemptId } from "../protocol/ids.js";
import type { MessageOf } from "../protocol/messages.js";
import { clip } from "../protocol/thrown.js";
import { show } from "../protocol/units.js";
import { weigh } from "../protocol/weight.js";
import { observeDuration } from "../scheduler/durations.js";
import { canRead } from "../state/credit.js";
import { record } from "../state/events.js";
import { lendIfWaiting } from "../state/ledger.js";
import { addCopy, removeCopy } from "../state/objects.js";
import type { Attempt, Node } from "../state/records.js";
import { reindexNode } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { setAttemptPhase, setInLine } from "../state/tasks.js";
import { onLost } from "./attempts.js";
import { dropCopy } from "./freeing.js";
import { displaceBundles } from "./groups.js";
import type { Outbox } from "./outbox.js";

const LONGEST_KEPT_LOG = 2000;

export function setNodeState(tables: Tables, node: Node, state: Node["state"]): void {
  node.state = state;
  tables.nodes.touch(node);
  reindexNode(tables, node);
  noteNodeChange(tables, node);
}

export function noteNodeChange(tables: Tables, node: Node): void {
  tables.totalCapacity = null;
  tables.changedUse.add(node);
  tables.hasNewRoom = true;
  for (const group of tables.pendingGroups) group.isFeasible = null;
  // The node may have the CPU again for those that had stepped aside.
  for (const attempt of node.attempts)
    if (attempt.allocation && attempt.phase === "resuming") setInLine(tables, attempt, attempt.allocation, true);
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

export function onBlocked(tables: Tables, attempt: Attempt, { idle }: MessageOf<"blocked">): void {
  const { allocation, phase, watches } = attempt;
  if (!allocation || allocation.lent || phase !== "started") return;
  // Whatever queues behind a task that waits comes straight back.
  observeDuration(attempt.task, Infinity);
  setAttemptPhase(tables, attempt, idle || watches?.size ? "blocked" : "resuming");
  lendIfWaiting(tables, allocation);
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
  const source = { task: task.id, name: spec.name, job: job.id, node: node.profile.name };
  record(tables, "logs", { type: report.stream, ...source, text: clip(report.text, LONGEST_KEPT_LOG) });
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

export function onExecutor(tables: Tables, { profile }: Node, { pid, job, cause }: MessageOf<"executor">): void {
  const executor = { pid, node: profile.name, job };
  record(
    tables,
    "executors",
    cause === null ? { type: "started", ...executor } : { type: "exited", ...executor, cause },
  );
}

export function onFetched(tables: Tables, node: Node, report: MessageOf<"fetched">, out: Outbox): void {
  const { id, key, size } = report;
  const totals = tables.changeTotals();
  totals.transfers++;
  totals.transferBytes += size;
  if (report.isFromPeer) {
    totals.peerTransfers++;
    totals.peerBytes += size;
  }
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
  displaceBundles(tables, node);
  for (const entry of node.outbox.toArray()) tables.outbox.delete(entry);
  tables.nodes.delete(node);
  tables.partlyUsed.delete(node);
  if (node.copies.size > 0) tables.agenda.add(node.id, forgetCopies(tables, node));
}
