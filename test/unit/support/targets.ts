// Targets and sweeps in a scenario, with their options as users write them.
import { writeSmall } from "../../../src/protocol/values/small-values.js";
import { parseSweepOptions } from "../../../src/protocol/sweeps.js";
import { parseTaskOptions } from "../../../src/protocol/options.js";
import { parseTargetOptions } from "../../../src/protocol/targets.js";
import { statusOf } from "../../../src/features/inspect/status.js";
import { scenario, specOf } from "./scenario.js";
import { ask } from "./handles.js";

/** The part of a task's spec that binds it to targets. */
export const on = (target, more = {}) => ({ targeting: parseTaskOptions("t", { target, ...more }).targeting });

export function withTargets(targets = {}, { cpu = 16, ...policy } = {}) {
  const sim = scenario({ nodes: { a: { cpu } }, ...policy });
  const request = (op, fields) => ask(sim.driver, { op, ...fields });
  const runs = () => [...sim.nodes.a.attempts.values()].filter(({ spec }) => spec.targeting?.sweep);
  const label = ({ spec, charged }) => `${spec.name} ${charged.targets[0]}`;
  const runOf = (name) => runs().find((run) => label(run) === name).task;
  const tools = {
    sim,
    request,
    set: (path, options = {}) =>
      request("setTarget", { path, settings: parseTargetOptions(path, options), mustExist: false }),
    remove: (path) => request("removeTarget", { path }),
    list: (entries, source = "file") =>
      request("applyTargets", {
        source,
        list: Object.entries(entries).map(([path, options]) => [path, parseTargetOptions(path, options)]),
      }),
    shown: (pattern = null) => request("listTargets", { pattern, after: "" }),
    status: () => statusOf(sim.tables),
    targetsOf: (task) => sim.attempt(task)?.charged.targets,
    /** Its task has its name. */
    sweep: (name, { task = {}, inputs = [], ...options } = {}) =>
      request("sweep", {
        name,
        terms: parseSweepOptions(name, { targets: "*", ...options }),
        spec: specOf({ name, ...task }),
        call: { id: sim.driver.peer.mint(), args: Buffer.from(""), inputs, refs: [] },
      }),
    change: (name, options) => request("changeSweep", { name, terms: parseSweepOptions(name, options) }),
    progress: (name) => request("sweepStatus", { name }),
    /** Each as "sweep path". */
    running: () => runs().map(label),
    runOf,
    end: (name, value = null) => sim.finish(runOf(name), { kind: "inline", bytes: writeSmall(value), refs: [] }),
    /** Ends the oldest run again and again, and gives their names. */
    drain(most = Infinity) {
      const order = [];
      while (order.length < most && runs().length > 0) tools.end(order[order.push(label(runs()[0])) - 1]);
      return order;
    },
  };
  for (const [path, options] of Object.entries(targets)) tools.set(path, options);
  return tools;
}

export const numbered = (count, prefix = "db") =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, {}]));
