// What the simulation has found in the tenants' books.
import { expect, test } from "vitest";
import { parseTenantFile } from "../../../src/protocol/tenant-file/index.js";
import { PARTITION } from "../../simulation/model/store.js";
import { scenario } from "../support/scenario.js";
import { bornActor } from "../support/tethers.js";

function limitCpu(sim, vcore) {
  const queues = [{ name: "root", submitacl: "*", queues: [{ name: "default", resources: { max: { vcore } } }] }];
  const { partitions } = parseTenantFile(JSON.stringify({ partitions: [{ name: PARTITION, queues }] }));
  sim.deliver({ kind: "config", serial: 1, checksum: "file", partitions });
}

function isAskedToCollect(sim) {
  sim.pass(5000);
  return sim.driver.replies.some(({ type }) => type === "collect");
}

test("a forgotten actor that fills its queue's max is looked for, though the node has room", () => {
  const sim = scenario({ nodes: { a: { cpu: 8 } } });
  limitCpu(sim, 1);
  const actor = bornActor(sim, { cpu: 1 });
  const task = sim.submit();
  expect(isAskedToCollect(sim)).toBe(true);
  expect(sim.nodeOf(task)).toBeUndefined();
  sim.driver.release(actor);
  sim.fail(actor, "stopped");
  expect(sim.nodeOf(task)).toBe("a");
});

test("no handle is looked for on behalf of a task that is larger than its queue's max", () => {
  const sim = scenario({ nodes: { a: { cpu: 8 } } });
  limitCpu(sim, 1);
  bornActor(sim, { cpu: 1 });
  sim.submit({ cpu: 2 });
  expect(isAskedToCollect(sim)).toBe(false);
});
