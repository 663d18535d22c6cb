import { get, schedule, setTargets, sweep } from "heddle";
import { expect, test } from "vitest";
import { heddle } from "../../src/cli/commands.js";
import { ROUTES } from "../../src/http/routes/index.js";
import { call, serve, TENANTS, tokenFor } from "../http/support.js";
import { deploy, BullProducer, TASKS } from "../producers/support.js";
import { listed, succeed } from "../support/commands.js";
import { ROOT } from "../support/processes.js";
import { drive, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { endless } from "../targets/endless.js";
import { hash } from "../transfers/tasks.js";

const OFFERED = heddle.commands.find((command) => command.name() === "list").registeredArguments[0].argChoices;

test("the command line and HTTP offer the same lists", () => {
  // Runs have commands of their own.
  const paged = ROUTES.filter(({ input }) => !input.shape.key && input.shape.limit && input.shape.after);
  expect(paged.map(({ path }) => path)).toEqual(OFFERED.map((name) => `/api/${name}`));
});

test("each list has the same rows in both, and another tenant sees no orphan", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const url = await serve(cluster, { flags: ["--config", cluster.write("queues.yaml", TENANTS)] });
  await cluster.addNode({ cpus: 2 });
  const program = cluster.heddle(["run", `${ROOT}test/http/program.ts`, "alice", "red"]);
  await deploy(cluster, "work", TASKS, "--queue", "red", "--user", "alice");
  await drive(cluster, { queue: "red", user: "alice" });
  await get(hash.options({ cache: true }).remote("kept"));
  await setTargets(["h/a", "h/b"]);
  await schedule("yearly", { cron: "0 3 1 1 *" }, endless, []);
  const stuck = await sweep("stuck", endless, { targets: "h/a" });
  await eventually(() => stuck.status()).toMatchObject({ running: 1 });
  await stuck.pause();
  const producer = new BullProducer(cluster);
  await producer.send("not JSON").finally(() => producer.close());
  await program.printed("waiting");

  const tokenOf = async (user, role) => (await tokenFor(cluster, user, role)).token;
  const [admin, alice, bob] = await Promise.all([
    tokenOf("root", "admin"),
    tokenOf("alice", "view"),
    tokenOf("bob", "view"),
  ]);
  const served = async (list, token = admin) => (await call(url, `GET /api/${list}`, { token })).json.rows;
  const keys = (rows) => rows.map(({ id, path, pid, name }) => id ?? path ?? pid ?? name).sort();
  for (const list of OFFERED) {
    await until(async () => (await served(list)).length > 0);
    // Executors are as of their node's last report, so they may change between the two readings.
    await until(async () => {
      const [printed, rows] = [await listed(cluster, list), await served(list)];
      expect(keys(printed.rows ?? printed), list).toEqual(keys(rows));
      return true;
    });
  }

  expect([(await served("cache", alice)).length, await served("cache", bob)]).toEqual([1, []]);
  expect(await served("orphans", alice)).toEqual(await listed(cluster, "orphans"));
  expect([await served("orphans", bob), await served("orphans?node=other")]).toEqual([[], []]);
  expect(await succeed(cluster, "list", "deployments")).toMatch(
    /^work +\w{12} +current +\S+Z +default +root\.red +\w/m,
  );
});
