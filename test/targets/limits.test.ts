import { fileURLToPath } from "node:url";
import { get, status, target } from "heddle";
import { expect, test } from "vitest";
import { range } from "../support/range.js";
import { drive, expectEmpty, startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { span, Worker } from "./tasks.js";

const PROGRAM = fileURLToPath(new URL("program.ts", import.meta.url));
const DATABASES = ["h1", "h2"].flatMap((host) => ["a", "b", "c"].map((name) => `${host}/${name}`));

const peakOf = (spans) =>
  Math.max(...spans.map(({ from: time }) => spans.filter(({ from, to }) => from <= time && time < to).length));

test("by the tasks' own clocks, two jobs and an actor reach each limit and pass none, and other work goes by", async () => {
  const cluster = await startCluster({ nodes: [{ cpus: 2 }, { cpus: 2 }] });
  await drive(cluster);
  await target("*", { limits: { concurrency: 2 }, enabled: false });
  await target("*/*", { limits: { concurrency: 1 } });
  const paths = range(3).flatMap(() => DATABASES);
  const other = cluster.heddle(["run", PROGRAM, ...paths]);
  const worker = Worker.create();
  const refs = [
    ...paths.map((path) => span.options({ target: path }).remote(150)),
    ...DATABASES.map((path) => worker.work.options({ target: path }).remote(150)),
  ];
  await eventually(async () => (await status()).tasks.waiting).toBeGreaterThan(2 * paths.length);
  expect((await get(span.remote(0))).target).toBeUndefined();
  await target("*", { enabled: true });
  const free = await get(span.remote(0));

  const spans = [...(await get(refs)), ...JSON.parse((await other.ended).stdout)];
  const peaks = (prefixes) => prefixes.map((prefix) => peakOf(spans.filter(({ target }) => target.startsWith(prefix))));
  expect([spans.length, peaks(["h1", "h2"]), peaks(DATABASES)]).toEqual([42, [2, 2], [1, 1, 1, 1, 1, 1]]);
  expect(spans.filter(({ from }) => from > free.to).length).toBeGreaterThan(0);
  await expectEmpty(cluster);
});
