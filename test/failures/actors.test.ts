import { get, getActor, getGroup, history, kill, kv, subscribe } from "heddle";
import { expect, test } from "vitest";
import { isGone } from "../support/processes.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, IMPATIENT, journal, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { caller, counting, Ledger } from "./support/actors.js";
import { runProgram } from "./support/drivers.js";

const nodeNamed = (cluster, name) => cluster.nodes[Number(name.split("-")[1]) - 1];

test("three callers' calls keep their order and run once each while the holder is killed", async () => {
  const cluster = await startCluster({ schedulers: 2 });
  await drive(cluster);
  const [gate, ledger] = [journal(cluster), Ledger.create()];
  const names = ["a", "b", "c"];
  const callers = names.map((name) => caller.remote(ledger, name, 600, gate.path));
  const numbers = counting.options({ ahead: 10 }).remote(100)[Symbol.asyncIterator]();
  const read = [await get((await numbers.next()).value)];
  const events = subscribe("actors", { after: 0 });
  await kv.set("before", 1);
  await until(async () => (await get(ledger.all.remote())).length > 0);
  gate.open();
  await cluster.killLeader();

  expect(await get(callers)).toEqual([600, 600, 600]);
  const entries = await get(ledger.all.remote());
  for (const name of names) expect(entries.filter(([by]) => by === name).map(([, n]) => n)).toEqual(range(600));
  for await (const ref of numbers) read.push(await get(ref));
  expect(read).toEqual(range(100));
  expect([await kv.get("before"), (await events.next()).value.type]).toEqual([1, "created"]);
  await expectEmpty(cluster);
});

test("a detached actor and group outlive their driver; others go with the job, even in a cycle", async () => {
  const cluster = await startCluster({ nodes: [{ cpus: 2 }] });
  const { code, stdout, stderr } = await runProgram(cluster, "leave").ended;
  expect(code, stderr).toBe(0);
  for (const { pid } of JSON.parse(stdout)) await eventually(() => isGone(pid)).toBe(true);

  await (await cluster.holder()).kill("SIGTERM");
  expect((await cluster.heddle(["scheduler", "--until-idle"]).ended).code).toBe(0);
  const shown = await cluster.heddle(["history", "actors"]).ended;
  expect(shown.stdout).toMatch(/died .*Actor \\"a\\" has died because its job ended/);
  await cluster.addScheduler();
  await drive(cluster);
  expect((await cluster.heddle(["status"]).ended).stdout).toMatch(/lasting +ledger +alive[^]*reserved +pack +placed/);
  await expect(getActor(Ledger, "a")).rejects.toThrow(/No live actor/);
  await expect(getGroup("passing")).rejects.toThrow(/No group/);
  const lasting = await getActor(Ledger, "lasting");
  expect(await get(lasting.all.remote())).toEqual(["first"]);
  await kill(lasting);
  await (await getGroup("reserved")).remove();
  await expectEmpty(cluster);
});

test.each(["SIGKILL", "SIGTERM"])(
  "after its node's %s an actor goes on elsewhere, from its snapshot",
  async (signal) => {
    const cluster = await startCluster({ nodes: [{}, {}], env: { ...IMPATIENT, HEDDLE_DRAIN_TIMEOUT: "200ms" } });
    await drive(cluster);
    const [gate, ledger] = [journal(cluster), Ledger.options({ restarts: 1 }).create()];
    ledger.append.remote("before");
    const running = ledger.hang.remote(gate.path);
    const queued = ledger.append.remote("after");
    const { node } = await gate.started();
    await nodeNamed(cluster, node).kill(signal);

    await expect(get(running)).rejects.toMatchObject({ code: "ACTOR_DIED", message: expect.stringContaining(node) });
    expect(await get([queued, ledger.all.remote()])).toEqual([2, ["before", "after"]]);
    expect((await get(ledger.where.remote())).node).not.toBe(node);
    expect(gate.runs()).toHaveLength(1);
    const fate =
      signal === "SIGKILL" ? { type: "died", cause: expect.stringMatching(/no heartbeat/) } : { type: "left" };
    await eventually(async () => (await history("nodes")).at(-1)).toMatchObject({ name: node, ...fate });
    await expectEmpty(cluster);
  },
);
