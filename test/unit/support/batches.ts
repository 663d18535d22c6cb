// Plays an executor that has a batch.
import { inline } from "./callers.js";

export const batched = (size, more = {}) => ({ batch: { size, wait: 1000 }, ...more });

/** The calls of each batch that a node has, its first first. */
export function batchesOf(sim) {
  const attempts = Object.values(sim.nodes).flatMap(({ id, attempts }) =>
    sim.isMember(id) ? [...attempts.values()] : [],
  );
  return attempts.map(({ task, batch = [] }) => [task, ...batch.map((call) => call.task)]);
}

/** Each call gets its own id as its result, or its entry of `failures`. */
export function endBatch(sim, [first, ...others], failures = {}) {
  const inside = sim.inside(first);
  const results = others.map((task) =>
    failures[task] ? { task, failure: failures[task] } : { task, value: inside.put(task) },
  );
  if (others.length > 0) inside.send({ type: "batched", results });
  if (failures[first]) sim.report(first, "failed", { failure: failures[first] });
  else sim.finish(first, inline(first));
}

export const thrown = (more = {}) => ({
  kind: "error",
  error: { code: "TASK_FAILED", message: "bad" },
  names: ["Error"],
  ...more,
});
