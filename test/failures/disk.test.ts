import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CrashError, get, put } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { HEDDLE, start } from "../support/processes.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, IMPATIENT, nodeIds, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { describeBytes, echo, make } from "./support/tasks.js";

const MIB = 2 ** 20;

/** A node that cannot write 8 MiB: on a small file system if one may be mounted, or else under a file size limit. */
async function addCrampedNode(cluster, env = {}) {
  const dir = join(cluster.dir, "small");
  mkdirSync(dir);
  const isMounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=4m", "tmpfs", dir]).status === 0;
  const limit = isMounted ? "" : "ulimit -f 4096;";
  const args = ["-c", `${limit} exec "$@"`, "sh", process.execPath, HEDDLE, "node", "--cpus", "1", "--dir", dir];
  const node = start("/bin/sh", args, { env: { ...cluster.env, ...env } });
  onTestFinished(async () => {
    await node.kill();
    if (isMounted) spawnSync("umount", ["-l", dir]);
  });
  await node.printed(/has joined/);
}

test("a full disk fails the tasks that need it, by name, and the node lives", async () => {
  const cluster = await startCluster({ nodes: [] });
  await addCrampedNode(cluster);
  await drive(cluster);
  const nodes = await nodeIds(cluster);
  const twice = { retries: 1, backoff: 1 };
  const output = make.options(twice).remote(8 * MIB, 1);
  const input = describeBytes.options(twice).remote(put(new Uint8Array(8 * MIB)));

  for (const ref of [output, input]) {
    await expect(get(ref)).rejects.toThrow(CrashError);
    await expect(get(ref)).rejects.toThrow(/After 2 attempts: .* disk \((ENOSPC|EFBIG).* Free some space/);
  }
  expect(await get(describeBytes.remote(make.remote(MIB, 2)))).toEqual([MIB, 2]);
  expect(await nodeIds(cluster)).toEqual(nodes);
  await expectEmpty(cluster);
});

test("when cached copies fill the disk, they make way for new inputs and outputs", async () => {
  const cluster = await startCluster({ nodes: [] });
  await addCrampedNode(cluster, { HEDDLE_CACHE_SIZE: "1Gi" });
  await drive(cluster);
  const kept = [];
  for (const fill of range(16)) {
    kept.push(fill < 8 ? put(new Uint8Array(MIB).fill(fill)) : make.remote(MIB, fill));
    expect(await get(describeBytes.remote(kept[fill]))).toEqual([MIB, fill]);
  }
});

test("a node that cannot write to its folder still joins again, and fails tasks by name until it can", async () => {
  const cluster = await startCluster({ env: IMPATIENT });
  await drive(cluster);
  const folder = join(
    cluster.dir,
    readdirSync(cluster.dir).find((name) => name.startsWith("heddle-node-")),
  );
  cluster.nodes[0].signal("SIGSTOP");
  await eventually(() => nodeIds(cluster)).toEqual([]);
  rmSync(folder, { recursive: true });
  writeFileSync(folder, "");
  cluster.nodes[0].signal("SIGCONT");

  await until(async () => (await nodeIds(cluster)).length === 1);
  await expect(get(echo.options({ retries: 0 }).remote(1))).rejects.toThrow(/could not be written to the node's disk/);
  rmSync(folder);
  expect(await get(echo.remote(2))).toBe(2);
});
