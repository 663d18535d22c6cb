// What nodes report, other than the ends of attempts.
import type { Events } from "../protocol/events.js";
import type { AttemptId } from "../protocol/ids.js";
import type { MessageOf } from "../protocol/messages.js";
import { clip, show } from "../protocol/units.js";
import { weigh } from "../protocol/wire/weight.js";
import { nextReader } from "../scheduler/chains.js";
import { canRead } from "../state/credit.js";
import { addCopy, removeCopy } from "../state/objects.js";
import type { Allocation, Attempt, Node } from "../state/records.js";
import { reindexNode } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { isStopping, setAttemptPhase } from "../state/tasks.js";
import { assign } from "./assigning.js";
import { onLost, vacate } from "./attempts.js";
import { dropCopy } from "./freeing.js";
import type { StepOutput } from "./step-output.js";

const LONGEST_KEPT_LOG = 2000;

export function setNodeState(tables: Tables, node: Node, state: Node["state"]): void {
  tables.nodes.edit(node).state = state;
  reindexNode(tables, node);
  noteNodeChange(tables, node);
}

export function noteNodeChange(tables: Tables, node: Node): void {
  tables.totalCapacity = null;
  tables.hasNewRoom = true;
  tables.hooks.nodeChanged(tables, node, "offer");
}

export function attemptOn(tables: Tables, node: Node, id: AttemptId): Attempt | undefined {
  const attempt = tables.attempts.get(id);
  return attempt?.node === node ? attempt : undefined;
}

export function markStarted(tables: Tables, attempt: Attempt): void {
  if (attempt.phase === "sent") setAttemptPhase(tables, attempt, "started");
}

/** Up to the last order that the node has applied, its attempts and those in the tables must be the same. */
export function onHeartbeat(tables: Tables, node: Node, report: MessageOf<"heartbeat">, out: StepOutput): void {
  const present = new Set([...report.started, ...report.unstarted]);
  for (const id of present)
    if (!attemptOn(tables, node, id)) out.order(node, { type: "stop", attempt: id, force: true });
  for (const id of report.started) {
    const attempt = attemptOn(tables, node, id);
    if (attempt) markStarted(tables, attempt);
  }
  for (const attempt of node.attempts) {
    if (attempt.frame > report.applied || present.has(attempt.id)) continue;
    out.log("warn", `Node ${show(node.profile.name)} does not have attempt ${attempt.id}.`);
    onLost(tables, attempt, `node ${show(node.profile.name)} no longer had it`, out);
  }
}

/** Its outputs are on their way to the store. A task on the same node need not wait for that. */
export function onComputed(tables: Tables, attempt: Attempt, out: StepOutput): void {
  const reader = !isStopping(attempt) && nextReader(tables, attempt);
  if (reader) assign(tables, reader, attempt.allocation as Allocation, out);
  vacate(tables, attempt, out);
}

export function onProgress(tables: Tables, attempt: Attempt, { fraction }: MessageOf<"progress">): void {
  tables.attempts.edit(attempt).progress = fraction;
}

export function onLog(tables: Tables, { task, node }: Attempt, report: MessageOf<"log">, out: StepOutput): void {
  const { job, task: spec } = task.spec;
  const driver = tables.senders.get(job.id);
  const source = { task: task.id, name: spec.name, job: job.id, node: node.profile.name };
  tables.hooks.record(tables, "logs", { type: report.stream, ...source, text: clip(report.text, LONGEST_KEPT_LOG) });
  if (job.owner !== "driver")
    return out.log("info", `[${job.profile.name}: ${spec.name}@${node.profile.name}] ${report.text}`);
  if (!driver) return;
  if (canRead(tables, driver)) {
    const { stream, text } = report;
    return out.reply(job, { type: "log", task: spec.name, node: node.profile.name, stream, text }, weigh(report));
  }
  if (job.warned.has("logs")) return;
  tables.jobs.edit(job).warned.add("logs");
  out.reply(job, { type: "notice", text: "Tasks print faster than this program reads, so some lines are left out." });
}

/** Its task has its outcome already, so this only tells whoever owns it. */
export function onLate(tables: Tables, { profile }: Node, { job: id, text }: MessageOf<"late">, out: StepOutput): void {
  const [job, driver] = [tables.jobs.get(id), tables.senders.get(id)];
  const message = `On node ${show(profile.name)}: ${text}`;
  tables.hooks.record(tables, "errors", {
    type: "error",
    job: id,
    code: "TASK_FAILED",
    message: clip(message, LONGEST_KEPT_LOG),
  });
  out.log("warn", message);
  if (job && driver && canRead(tables, driver)) out.reply(job, { type: "notice", text: message }, message.length);
}

export function onExecutor(tables: Tables, { profile }: Node, { pid, job, cause }: MessageOf<"executor">): void {
  const executor = { pid, node: profile.name, job };
  tables.hooks.record(
    tables,
    "executors",
    cause === null ? { type: "started", ...executor } : { type: "exited", ...executor, cause },
  );
}

export function onFetched(tables: Tables, node: Node, report: MessageOf<"fetched">, out: StepOutput): void {
  const { id, key, size } = report;
  const totals = tables.editTotals();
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
export function removeNode(tables: Tables, node: Node, why: string, out: StepOutput): void {
  setNodeState(tables, node, "draining");
  for (const attempt of node.attempts) onLost(tables, attempt, `its node ${show(node.profile.name)} ${why}`, out);
  tables.hooks.nodeChanged(tables, node, "gone");

  tables.nodes.delete(node);
  tables.partlyUsed.delete(node);
  if (node.copies.size > 0) tables.cascades.add(node.id, forgetCopies(tables, node));
}

export function recordNode(tables: Tables, { id, profile }: Node, type: Events["nodes"]["type"], cause?: string): void {
  tables.hooks.record(tables, "nodes", { type, id, name: profile.name, ...(cause && { cause }) });
}
