import { get, put, RejectedError } from "heddle";
import { expect, onTestFinished, test, vi } from "vitest";
import { route } from "../../src/handlers/route.js";
import { Replica } from "../../src/replica/replica.js";
import { SILENT } from "../../src/support/log.js";
import { readPolicy } from "../../src/config/policy.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, IMPATIENT, journal, startCluster } from "../support/scene.js";
import { echo, noted } from "./support/tasks.js";

vi.mock("../../src/handlers/route.js", { spy: true });

/** A replica in this process whose core throws on some messages, after it has changed the tables for them. */
async function startFaultyCluster(isPoison) {
  const actual = await vi.importActual("../../src/handlers/route.js");
  vi.mocked(route).mockImplementation((tables, sender, message, out) => {
    actual.route(tables, sender, message, out);
    if (isPoison(message)) throw new Error("planted fault");
  });
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const replica = await Replica.start(cluster.settings, readPolicy({ ...cluster.env, ...IMPATIENT }), SILENT);
  onTestFinished(() => replica.stop());
  await cluster.addNode();
  await drive(cluster);
  return cluster;
}

test("a message whose step throws is rejected alone, and the lock does not move", async () => {
  const cluster = await startFaultyCluster(
    ({ type, value }) => type === "put" && Buffer.from(value.bytes).includes("poison"),
  );
  const runs = journal(cluster);
  const before = range(50).map((number) => noted.remote(runs.path, number));
  const [first, healthy, second] = [put("poison"), put("healthy"), put("more poison")];
  const after = range(50).map((number) => noted.remote(runs.path, 50 + number));

  for (const ref of [first, second, echo.remote(first)]) {
    await expect(get(ref)).rejects.toThrow(RejectedError);
    await expect(get(ref)).rejects.toThrow(/the scheduler failed on it \(planted fault\)/);
  }
  expect(await get([...before, ...after, healthy])).toEqual([...range(100), "healthy"]);
  expect(runs.runs()).toHaveLength(100);
  expect(await cluster.redis.hget(`${cluster.name}:{default}:meta`, "fence")).toBe("1");
  await expectEmpty(cluster);
});

test("a task whose report always makes a step throw fails by name, and its node goes on", async () => {
  const cluster = await startFaultyCluster(
    ({ type, outputs }) => type === "finished" && Buffer.from(outputs[0].bytes).includes("poison"),
  );
  await expect(get(echo.options({ retries: 0 }).remote("poison"))).rejects.toThrow(/Task "echo" was lost/);
  expect(await get(echo.remote("healthy"))).toBe("healthy");
  await expectEmpty(cluster);
});
