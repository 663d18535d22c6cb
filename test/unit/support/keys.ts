import { expect } from "vitest";
import { keyedCallId } from "../../../src/protocol/keys.js";
import { specOf } from "./callers.js";

export const running = (sim) => [...sim.nodes.a.attempts.keys()];
export const refused = (pattern) => ({ code: "REJECTED", message: expect.stringMatching(pattern) });

/** A keyed `remote` in a task, or with null in the driver. `args` stands for the hash of its arguments. */
export function remote(sim, task, name, args = "same", { inputs = [], ...options } = {}) {
  const caller = task ? sim.inside(task) : sim.driver;
  const [spec, key] = [specOf(options), { name, hash: args, refs: inputs }];
  const id = keyedCallId({ job: caller.jobId, keyScope: sim.attempt(task)?.keyScope }, spec, key);
  caller.send({ type: "submit", spec, calls: [{ id, args: Buffer.from(args), inputs, refs: [], key }] });
  return id;
}
