import { expect } from "vitest";
import { startWitness } from "../support/bed/witness.js";
import { eventually, outlast, until } from "../support/waiting.js";
import { linesOf, NO_FLAGS, startBed, test } from "./support.js";

const IMPATIENT = { HEDDLE_HEARTBEAT: "200ms", HEDDLE_MISSED_HEARTBEATS: "10" };

test("a driver and a node come through a cut that is nearly as long as the node's timeout", async () => {
  // TCP tries again 6.4 and 12.8 s into a cut, so the old connections would be silent for too long.
  const env = { HEDDLE_HEARTBEAT: "200ms", HEDDLE_MISSED_HEARTBEATS: "55" };
  const { cluster, network, hosts, drive, gate, openGate } = await startBed({ nodes: { a: NO_FLAGS }, env });
  const witness = await startWitness(cluster, "witness");
  const driver = drive("holding", { gate, witness: witness.address });
  await until(() => witness.arrivals("running").length > 0);
  const [{ id }] = (await cluster.status()).nodes;
  const mend = network.cut(hosts.redis, [hosts.a, hosts.driver]);
  await outlast(7500);
  mend();
  openGate();
  expect(linesOf(await driver.ended)).toEqual(["waiting", "kept", null]);
  expect((await cluster.status()).nodes).toMatchObject([{ id }]);
  expect(witness.arrivals("running")).toHaveLength(1);
});

test("a driver keeps its job through a cut that outlasts a node's timeout", async () => {
  const env = { HEDDLE_HEARTBEAT: "200ms", HEDDLE_MISSED_HEARTBEATS: "20" };
  const { network, hosts, drive, gate, openGate } = await startBed({ nodes: { a: NO_FLAGS }, env });
  const driver = drive("holding", { gate });
  await driver.printed("waiting");
  const mend = network.cut(hosts.driver, [hosts.redis, hosts.s3]);
  openGate();
  await outlast(7500);
  mend();
  expect(linesOf(await driver.ended)).toEqual(["waiting", "kept", null]);
});

const FAULTS = {
  "a pause": (_, server) => (server.signal("SIGSTOP"), () => server.signal("SIGCONT")),
  "a cut": ({ network, hosts }) => network.cut(hosts.driver, [hosts.redis]),
};

for (const [name, strike] of Object.entries(FAULTS)) {
  test(`a server that has lost its job to ${name} joins again, and only that job's refs fail`, async () => {
    const bed = await startBed({ nodes: { a: NO_FLAGS }, env: IMPATIENT });
    const server = bed.drive("server", { gate: bed.gate });
    await server.printed("waiting");
    const mend = strike(bed, server);
    bed.openGate();
    await eventually(() => bed.cluster.redis.hlen("heddle:{default}:jobs")).toBe(0);
    mend();

    const lost = { name: "ConnectionError", message: expect.stringMatching(/no heartbeat.*has joined again/) };
    expect(await server.ended).toMatchObject({ code: 0 });
    expect(linesOf(server)).toEqual(["before", "waiting", expect.toBeOneOf([lost, "meanwhile"]), "after", lost]);
  });
}
