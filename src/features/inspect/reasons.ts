// Why one task has not ended, leaving aside the tasks that it waits for.
import { amountOf, formatAmount, formatAmounts } from "../../protocol/resources.js";
import type { Targeting } from "../../protocol/targets.js";
import { formatDuration, show } from "../../protocol/units.js";
import type { Reason, ReasonKind } from "../../protocol/views.js";
import { explainUnfit } from "../../scheduler/unfit.js";
import { isPlaced, totalOf } from "../../state/handles.js";
import { allows, tooSmallFor } from "../../state/quotas.js";
import type { Attempt, Job, Ready, Task } from "../../state/records.js";
import { isHeldBack } from "../../state/tasks.js";
import { actorOf, type Actor } from "../actors/state.js";
import { explainStandoff } from "../deadlocks/ancestors.js";
import { explainInfeasible } from "../groups/placing.js";
import type { Group } from "../groups/state.js";
import { lostInputsOf } from "../lineage/remaking.js";
import { serialBlocker } from "../serial/state.js";
import { demandOn } from "../targets/charges.js";
import { fitOf } from "../targets/fit.js";
import { explainStuck } from "../targets/problems.js";
import { settingsOf } from "../targets/tree.js";
import { describeWaits } from "../workflows/views.js";
import type { InspectTables } from "./state.js";

export function because(kind: ReasonKind, text: string, remedy: string | null = null): Reason {
  return { kind, text, remedy };
}

/** The notices that drivers get are a cause and then a remedy. */
function fromNotice(kind: ReasonKind, notice: string): Reason {
  const clause = notice.replace(/^.*? is waiting: /s, "");
  const end = clause.lastIndexOf(". ");
  const text = clause[0]?.toUpperCase() + clause.slice(1, end < 0 ? undefined : end + 1);
  return because(kind, text, end < 0 ? null : clause.slice(end + 2));
}

function needsOf({ spec }: Task): string {
  return formatAmounts(spec.task.demand) || "a slot for a task with no CPU";
}

export function reasonOfGroup(tables: InspectTables, group: Group): Reason {
  const [kind, what] =
    group.due === null ? (["group", "Its placement group"] as const) : (["gang", "Its job's gang"] as const);
  if (group.isFeasible === false) return fromNotice(kind, explainInfeasible(group));
  const timeout =
    group.due === null || !tables.gangs.has(group)
      ? ""
      : ` It times out in ${formatDuration(Math.max(0, group.due - tables.now))}.`;
  const text = `${what} waits for room for all of its ${group.bundles.length} members at once (${formatAmounts(totalOf(group.bundles))}).${timeout}`;
  return because(kind, text, "Wait for other work to end, add nodes, or ask for less.");
}

function ofJob(tables: InspectTables, job: Job): Reason | undefined {
  if (job.phase === "ending") return because("admission", "Its job is ending, which cancels it.");
  if (job.barrier?.state.kind === "pending") return reasonOfGroup(tables, tables.groups.get(job.barrier.id) as Group);
  const full = job.isAdmitted ? undefined : job.quotas.find(({ maxJobs, jobs }) => maxJobs > 0 && jobs >= maxJobs);
  const text = `Its job is not admitted: ${full?.label} runs ${full?.jobs} already, and its maxapplications is ${full?.maxJobs}.`;
  return full && because("admission", text, "Wait for one of them to end, or raise the limit.");
}

function ofTarget(tables: InspectTables, task: Task): Reason {
  const targeting = task.spec.task.targeting as Targeting;
  const stuck = explainStuck(tables, targeting);
  if (stuck) return fromNotice("target", stuck);
  const fit = fitOf(tables, task);
  const [blocker] = "blockers" in fit ? fit.blockers : [];
  if (!blocker)
    return because("target", `It waits behind earlier calls for ${targeting.names.map(show).join(" and ")}.`);
  const pause = tables.pauses.get(blocker.path);
  if (pause) {
    const left = pause.until < Infinity ? ` for another ${formatDuration(Math.max(0, pause.until - tables.now))}` : "";
    const remedy = `Go on now with: heddle targets resume ${blocker.path}`;
    return because("paused", `Target ${show(blocker.path)} is paused${left}.`, remedy);
  }
  const { limits, rate } = settingsOf(tables, blocker);
  const demand = demandOn(tables, blocker, targeting.uses);
  const usedOf = (name: string): number => blocker.used?.get(name) ?? 0;
  const full = limits.find(([name, limit]) => usedOf(name) + amountOf(demand, name) > limit);
  const how = full
    ? `has ${formatAmount(full[0], usedOf(full[0]))} in use, of a limit of ${formatAmount(...full)}`
    : `is at its rate of ${rate?.max} in ${formatDuration(rate?.per ?? 0)}`;
  return because(
    "target",
    `Target ${show(blocker.path)} ${how}.`,
    `Wait, or raise its ${full ? "limit" : "rate"} with target().`,
  );
}

function ofReady(tables: InspectTables, task: Task, { taskSet, linger }: Ready): Reason {
  const { shape, job } = taskSet;
  const group = task.spec.group as Group | undefined;
  if (group && !isPlaced(group)) return reasonOfGroup(tables, group);
  const quota = shape.bundles ? undefined : job.limits.find((each) => !allows(each, shape.demand, shape.isLasting));
  if (quota && tooSmallFor([quota], shape.demand)) return fromNotice("tenant", explainUnfit(tables, task));
  if (shape.capable.size === 0) return fromNotice("no-node", explainUnfit(tables, task));
  const ancestor = explainStandoff(tables, task);
  if (ancestor) return ancestor;
  if (quota) {
    const used = formatAmounts(quota.max.map(([name]) => [name, quota.used.get(name) ?? 0]));
    const text = `It needs ${needsOf(task)}, but ${quota.label} has ${used} in use, of a max of ${formatAmounts(quota.max)}.`;
    return because("tenant", text, "Wait for its tasks to end, or raise the max in the tenant file.");
  }
  if (tables.hooks.isAhead(tables, task)) {
    const text =
      "Large results of earlier calls of this task wait to be read, so it starts when their readers have caught up.";
    return because("reader", text, "Wait, or give the readers more room.");
  }
  if (linger !== null && linger > tables.now) {
    const text = `The node that has its large inputs is busy. It waits up to ${formatDuration(linger - tables.now)} more for it, and then moves them.`;
    return because("locality", text);
  }
  const where = shape.bundles
    ? "its bundle is"
    : shape.capable.size === 1
      ? "the one node that fits is"
      : `all ${shape.capable.size} nodes that fit are`;
  const others =
    taskSet.ready > 1 ? ` ${(taskSet.ready - 1).toLocaleString("en-US")} more of its job wait for the same.` : "";
  return because(
    "busy",
    `It needs ${needsOf(task)}, and ${where} busy.${others}`,
    "Wait, add nodes, or raise its priority.",
  );
}

function ofRunning(tables: InspectTables, { task, node, phase, allocation, host }: Attempt): Reason {
  const where = `node ${show(node.profile.name)}`;
  if (phase === "serving") return because("running", `It is an actor, which lives on ${where}.`);
  if (phase === "resuming")
    return because(
      "busy",
      `It has what it waited for, and waits on ${where} for its CPU.`,
      "Wait for a task there to end.",
    );
  if (phase === "blocked" && tables.streams.has(task.id))
    return because("reader", `It is a stream on ${where}, paused ahead of its reader.`, "Read on, or leave the loop.");
  if (!allocation && !host)
    return because(
      "upload",
      `It has ended on ${where}, and its result is being uploaded.`,
      "If that lasts, see that S3 is up.",
    );
  return because(
    "running",
    phase === "sent"
      ? `It has been sent to ${where}, and runs or is queued there.`
      : `It is ${phase === "blocked" ? "waiting" : "running"} on ${where}.`,
  );
}

export function reasonFor(tables: InspectTables, task: Task): Reason {
  const { state, spec, tries } = task;
  switch (state.kind) {
    case "assigned":
      return ofRunning(tables, state.attempt);
    case "delayed": {
      const run = tables.runOfTask.get(task.id);
      if (run?.waits) return because("workflow", ...describeWaits(tables, run));
      const left = formatDuration(Math.max(0, state.until - tables.now));
      if (task.terms?.debounce) return because("delay", `It starts in ${left}, unless a later call replaces it.`);
      if (tries.made === 0) return because("delay", `It has a delay, and starts in ${left}.`);
      const text = `Attempt ${tries.made} failed, and the next starts in ${left}. It has used ${tries.charged} of ${spec.task.retries} retries.`;
      return because("backoff", text, "Mend the cause of the failure, or shorten its backoff.");
    }
    case "parked":
      return explainStandoff(tables, task) ?? ofTarget(tables, task);
    case "ready":
      return ofJob(tables, spec.job) ?? ofReady(tables, task, state);
    case "queued": {
      const { className, isPool } = actorOf(task) as Actor;
      const text = `${isPool ? "Every member of pool" : "Actor"} ${show(className)} is busy with earlier calls.`;
      return because("actor", text, "Wait, give the actor a concurrency, or use a pool.");
    }
    default:
      if (!spec.job.isAdmitted) return ofJob(tables, spec.job) ?? because("admission", "Its job is being admitted.");
      if (lostInputsOf(tables, task).length > 0)
        return because("lineage", "An input was lost with its node, and is being made again.");
      if (tables.pausedJobs.get(spec.job)?.has(task))
        return because("paused", "Its deployment is paused.", `Go on with: heddle resume ${spec.job.profile.name}`);
      if (serialBlocker(tables, task))
        return because("serial", `It waits for the earlier calls with the serial ${show(task.terms?.serial)}.`);
      if (spec.task.batch && isHeldBack(task))
        return because("batch", tables.batchOf.has(task) ? "It is running in a batch." : "It waits for its batch.");
      if (isHeldBack(task))
        return because("cache", "It waits for its inputs to be hashed, or for an equal call that is under way.");
      return because("running", "Its inputs have just become ready.");
  }
}
