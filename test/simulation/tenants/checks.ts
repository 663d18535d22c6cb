// What one step may do to the books. Use may be above a limit that was lowered, but then nothing may be added to it.
import assert from "node:assert/strict";
import { chargeOf } from "../../../src/state/ledger.js";

/** Each thing that is charged, with its amounts and with the node and the job that pay. */
function chargesIn(tables) {
  const charges = new Map();
  for (const allocation of tables.allocations.values()) {
    const { bundle, node, taskSet } = allocation;
    if (!bundle) charges.set(allocation, { amounts: chargeOf(allocation), node, job: taskSet.job });
  }
  for (const { bundles, handle } of tables.groups.values()) {
    for (const bundle of bundles.filter(({ node }) => node))
      charges.set(bundle, { amounts: bundle.demand, node: bundle.node, job: tables.jobs.get(handle.job) });
  }
  return charges;
}

/** Call before a step, and give the result to `checkStep`. */
export function noteBooks(tables) {
  const attempts = [...tables.attempts.values()];
  const victims = attempts.filter(({ allocation }) => allocation?.isPreempted);
  return {
    attempts,
    charges: chargesIn(tables),
    admitted: new Set([...tables.jobs.values()].filter(({ isAdmitted }) => isAdmitted)),
    victims: new Map(victims.map(({ id, task, node }) => [id, { task, node, charged: task.tries.charged }])),
    reservations: new Set(tables.reservations),
    gangs: new Map([...tables.gangs].map((gang) => [gang, gang.bundles.length])),
  };
}

/** A task that has begun has its CPU back above a lowered limit, if no other task computes within that. */
function resumesAlone(what, before, { used, lasting }) {
  const hasBegun = before.attempts.some(({ allocation }) => allocation === what);
  return hasBegun && used.get("cpu") - (lasting.get("cpu") ?? 0) === new Map(chargeOf(what)).get("cpu");
}

function checkCharges(world, tables, before) {
  for (const [what, { amounts, node, job }] of chargesIn(tables)) {
    const earlier = before.charges.get(what);
    for (const [name] of amounts) {
      if (earlier?.node === node && earlier.amounts.some(([had]) => had === name)) continue;
      const isWithin = (books, limit) => books.used.get(name) <= limit || resumesAlone(what, before, books);
      assert.ok(isWithin(node, node.capacity.get(name)), `A step took node ${node.id} above its ${name}.`);
      for (const quota of job?.quotas ?? []) {
        const { label, max, used } = quota;
        const limit = new Map(max).get(name) ?? Infinity;
        assert.ok(isWithin(quota, limit), `A step took ${label} above its max of ${name}.`);
        if (used.get(name) > limit) world.count("tasks resumed above a lowered max");
        if (used.get(name) === limit) world.count(`maxima reached: ${label.split(" ")[0]}`);
      }
    }
    assert.ok(earlier || job?.isAdmitted !== false, `Job ${job?.id} got room before it was admitted.`);
  }
}

/** One whose actor or group another job uses may start beyond the limit. */
function isShared(job) {
  return [...job.handles].some(({ tasks }) => [...tasks].some(({ spec }) => spec.job !== job));
}

function checkAdmissions(tables, before) {
  const running = [...tables.jobs.values()].filter(({ isAdmitted, owner }) => isAdmitted && owner === "driver");
  for (const quota of running.flatMap((job) => (before.admitted.has(job) || isShared(job) ? [] : job.quotas))) {
    const { length } = running.filter(({ quotas }) => quotas.includes(quota));
    assert.ok(length <= (quota.maxJobs || Infinity), `An admission took ${quota.label} above its maxapplications.`);
  }
}

/** A victim that crashes or throws before it has stopped is charged like any other. */
function checkVictims(world, tables, before, bodies) {
  for (const { type, attempt, failure } of bodies.flatMap(({ messages }) => messages ?? [])) {
    const victim = type === "failed" && failure.kind === "stopped" && before.victims.get(attempt);
    if (!victim || tables.attempts.has(attempt)) continue;
    // Its node may have been given up earlier in the step.
    if (!tables.nodes.holds(victim.node)) continue;
    assert.equal(victim.task.tries.charged, victim.charged, `Task ${victim.task.id} was charged for its preemption.`);
    world.count("victims stopped uncharged");
  }
}

/** `bodies` are the inputs that the step has handled. */
export function checkStep(world, tables, before, bodies, singly) {
  checkVictims(world, tables, before, bodies);
  // Such a step may hand out room first, and lower the limit afterwards.
  if (singly && bodies.some(({ kind }) => kind === "config" || kind === "node")) return;
  checkCharges(world, tables, before);
  checkAdmissions(tables, before);
}
