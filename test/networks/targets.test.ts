import { expect } from "vitest";
import { startWitness } from "../support/bed/witness.js";
import { eventually, until } from "../support/waiting.js";
import { NO_FLAGS, startBed, test } from "./support.js";

const env = { HEDDLE_HEARTBEAT: "200ms", HEDDLE_MISSED_HEARTBEATS: "25" };

/** Starts tasks that stay at the witness, and waits until they are there. */
async function startVisits(visits, nodes = { a: NO_FLAGS, b: NO_FLAGS }) {
  const bed = await startBed({ nodes, env });
  const witness = await startWitness(bed.cluster, "witness");
  bed.drive("visits", { witness: witness.address, visits });
  await until(() => visits.every(([name]) => witness.arrivals(name).length > 0));
  const nodesOf = (name) => witness.arrivals(name).map(({ node }) => node);
  return { ...bed, witness, nodesOf };
}

test("a target's limit holds while a node is cut off from Redis, and not from the target", async () => {
  const { network, hosts, witness, nodesOf } = await startVisits([["limited", { target: "limited" }]]);
  const [first] = nodesOf("limited");
  network.cut(hosts[first], [hosts.redis]);
  await eventually(() => nodesOf("limited")).toEqual([first, first === "a" ? "b" : "a"]);
  expect(witness.peak("limited")).toBe(1);
});

test("it holds while the node's process is paused and its executors are not, also for a task with a concurrency", async () => {
  const { nodes, witness, nodesOf } = await startVisits([["limited", { target: "limited", concurrency: 4 }]]);
  const [first] = nodesOf("limited");
  nodes[first].signal("SIGSTOP");
  await eventually(() => nodesOf("limited")).toEqual([first, first === "a" ? "b" : "a"]);
  expect(witness.peak("limited")).toBe(1);
});

test("while Redis is away for everyone, only work on a limited target stops, and it is not charged a retry", async () => {
  const visits = [
    ["limited", { target: "limited", retries: 0 }],
    ["open", { target: "open" }],
    ["paced", { target: "paced" }],
    ["plain", {}],
  ];
  const { cluster, witness, nodesOf } = await startVisits(visits, { a: NO_FLAGS });
  await cluster.services.redis.kill("SIGKILL");
  await until(() => witness.departures("limited").length > 0);
  await cluster.services.redis.restart();
  await eventually(() => nodesOf("limited")).toEqual(["a", "a"]);
  expect(["open", "paced", "plain"].flatMap(witness.departures)).toEqual([]);
});
