import { writeFileSync } from "node:fs";
import { get } from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, onServices } from "../support/modes.js";
import { isGone } from "../support/processes.js";
import { drive, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { fillHeap, hog, hogInChild, Holder, leak, neighbour, oomScore } from "./fixtures/governed.js";

const limited = { memory: "64Mi" };

onServices(() => {
  test("a task that passes its memory is killed by name, early, and not tried again", async () => {
    const runs = scratchFile();
    const error = await failureOf(hog.options(limited).remote(runs.path));
    expect(error.name).toBe("CrashError");
    const [, used] = /^Task "hog" was killed on node ".+": it used ([\d.]+) MiB, .* memory of 64 MiB\. Raise/.exec(
      error.message,
    );
    expect(Number(used)).toBeLessThan(600);
    expect(runs.lines()).toHaveLength(1);
  });

  test("its child processes count, and are killed with it", async () => {
    const runs = scratchFile();
    const error = await failureOf(hogInChild.options(limited).remote(runs.path));
    expect(error.message).toMatch(/"hogInChild" was killed/);
    await until(() => isGone(JSON.parse(runs.lines()[0]).child));
  });

  test("neither the executor's own memory nor what earlier tasks left is held against it", async () => {
    const pid = await get(leak.remote(150));
    for (let round = 0; round < 3; round++)
      expect(await get(leak.options({ memory: "32Mi" }).remote(16, 150))).toBe(pid);
  });

  test("of calls that share an executor, only the one that is at fault fails", async () => {
    const gate = scratchFile();
    const shared = neighbour.options({ ...limited, cpu: 2, concurrency: 2, retries: 0 });
    const [innocent, guilty] = [shared.remote(gate.path, 0), shared.remote(gate.path, 128)];
    expect(new Set(await gate.written(2)).size).toBe(1);
    writeFileSync(`${gate.path}.open`, "");
    expect((await failureOf(guilty)).message).toMatch(/"neighbour" was killed.*it used/);
    expect(await get(innocent)).toBe("done");
  });

  test("out of memory, the kernel would kill an executor before any other process", async () => {
    expect(await get(oomScore.remote())).toBe(1000);
  });

  test("an actor dies of what its calls add up to, and may restart", async () => {
    const holder = Holder.options({ ...limited, restarts: 1 }).create();
    const { pid } = await get(holder.where.remote());
    await get(holder.take.remote(40, 300));
    const error = await failureOf(holder.take.remote(40, 10_000));
    expect(error.message).toMatch(/Actor "holder" died on node .*it used .* memory of 64 MiB/);
    expect((await get(holder.where.remote())).pid).not.toBe(pid);
  });
});

test("a task may fill its memory with objects, even past the heap limit that other tasks have", async () => {
  // A node takes its own heap limit for that of its executors, so it needs a process of its own.
  await drive(await startCluster({ nodes: [{ env: { NODE_OPTIONS: "--max-old-space-size=100" } }] }));
  expect(await get(fillHeap.remote(1))).toBe(1);
  expect(await get(fillHeap.options({ memory: "512Mi", retries: 0 }).remote(200))).toBe(200);
  expect((await failureOf(fillHeap.options({ retries: 0 }).remote(200))).message).toMatch(/ran out of memory/);
});
