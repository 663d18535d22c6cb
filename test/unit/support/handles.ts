// Actors and groups in a scenario.
import { amounts, specOf } from "./callers.js";

/** The response, or the error. */
export function ask(caller, body) {
  const request = caller.replies.length;
  caller.send({ type: "request", request, body });
  const reply = caller.replies.findLast((each) => each.type === "response" && each.request === request);
  return reply?.error ?? reply?.response;
}

/** Its id, which is also that of its life's task. */
export function createActor(caller, { name = null, detached = false, inputs = [], refs = [], ...options } = {}) {
  const id = caller.peer.mint();
  caller.send({
    type: "actor",
    id,
    spec: specOf({ name: "Counter", cpu: 0, life: { snapshotEvery: 0 }, ...options }),
    call: { id, args: Buffer.from(""), inputs, refs },
    terms: { name, detached, reuse: false, size: null },
  });
  return id;
}

export function bornActor(sim, options = {}) {
  const id = createActor(sim.driver, options);
  sim.report(id, "born");
  return id;
}

export function callActor(caller, actor, options = {}) {
  return caller.submit({ cpu: 0, retries: 0, method: { actor, name: "add" }, ...options });
}

/** A bundle that is a number has that many CPUs. */
export function createGroup(sim, strategy, bundles, terms = {}) {
  const demands = bundles.map((each) => amounts(typeof each === "number" ? { cpu: each } : each));
  return ask(sim.driver, { op: "group", bundles: demands, strategy, name: null, detached: false, ...terms });
}

/** The name of each bundle's node, or null. */
export function nodesOf(sim, group) {
  return sim.tables.groups.get(group).bundles.map(({ node }) => node?.profile.name ?? null);
}

/** Has a running task wait in `get`, for an object that will not come. */
export function lendCpu(sim, task) {
  const code = sim.inside(task);
  code.watch(code.submit({ resources: { unheardOf: 1 } }));
  sim.report(task, "blocked");
}
