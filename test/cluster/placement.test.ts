import { all, connect, disconnect, get, inspect, put, status, wait } from "heddle";
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { until } from "../support/waiting.js";
import { environment, make, readSlowly, where } from "./fixtures/tasks.js";

const KIB = 1024;
const on = (task, name) => task.options({ labels: { name } });
const node = (name, ...flags) => ({ name, flags: ["--label", `name=${name}`, "--memory", "1Gi", ...flags] });
let cluster;

beforeAll(async () => {
  const nodes = [node("a"), node("b", "--resource", "gpu=1"), node("c", "--memory", "4Gi")];
  cluster = await TestCluster.start({ nodes, env: { HEDDLE_TOKEN: "token-of-heddle", SITE: "north" } });
});
afterAll(() => cluster?.stop());
beforeEach(() => connect(cluster.options));
afterEach(() => disconnect());

async function transfersDuring(work) {
  const before = (await status()).transfers;
  await work();
  const { count, bytes } = (await status()).transfers;
  return { count: count - before.count, bytes: bytes - before.bytes };
}

test("a task runs where most of its input bytes are, and the members of all count", async () => {
  const large = on(make, "a").remote(20_000_000);
  const small = [on(make, "b").remote(200 * KIB), on(make, "b").remote(200 * KIB)];
  await wait([large, ...small], { count: 3 });
  const moved = await transfersDuring(async () => {
    expect(await get(where.remote(...small, large))).toBe("a");
    expect(await get(where.remote(all([all(small), all([large])])))).toBe("a");
  });
  expect(moved.count).toBe(2);
  expect(moved.bytes).toBeLessThan(500 * KIB);
});

test("labels, memory and custom resources choose the node", async () => {
  const needs = [{ labels: { name: "a" } }, { resources: { gpu: 0.5 } }, { memory: "2Gi" }];
  for (const [index, name] of ["a", "b", "c"].entries()) {
    const refs = Array.from({ length: 10 }, () => where.options(needs[index]).remote(put(1)));
    expect(await get(refs)).toEqual(Array(10).fill(name));
  }
});

test("a task gets its node's environment without heddle's credentials", async () => {
  const env = await get(environment.remote());
  expect(env.SITE).toBe("north");
  const secrets = ["HEDDLE_REDIS_URL", "HEDDLE_AMQP_URL", "HEDDLE_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
  expect(secrets.filter((name) => name in cluster.env)).toEqual(secrets);
  expect(secrets.filter((name) => name in env)).toEqual([]);
});

test("a task that fits no node says so once, blocks nothing, and runs on a node that joins late", async () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const notices = () => write.mock.calls.map(([text]) => String(text)).filter((text) => text.includes("is waiting"));
  const unfit = where.options({ resources: { gpu: 2 }, priority: 1 });
  const refs = [unfit.remote(), unfit.remote()];
  await until(() => notices().length > 0);
  refs.push(unfit.remote());
  expect(await get(Array.from({ length: 20 }, () => readSlowly.remote(0)))).toHaveLength(20);
  expect((await inspect(refs[0])).state).toBe("ready");

  await cluster.addNode(node("late", "--resource", "gpu=2"));
  expect(await get(refs)).toEqual(["late", "late", "late"]);
  expect(notices()).toEqual([expect.stringMatching(/"where".*needs gpu=2.*has gpu=1.*--resource gpu=2/)]);
});
