// A node in a container: cgroups as folders of files, and pids that repeat.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, renameSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { claimFolder } from "../../../src/cluster/services/folder.js";
import { Cgroup } from "../../../src/support/cgroup.js";
import { takeLock } from "../../../src/support/lock-file.js";
import { configureNode, removeFolder } from "../../../src/workers/node/config.js";
import { Machine } from "../../../src/workers/node/resources/machine.js";
import { PressureGuard } from "../../../src/workers/node/resources/pressure.js";
import { fill, folderWith, temporaryFolder } from "../../support/files.js";

const MIB = 2 ** 20;

function version2(files, path = "/pod/box") {
  const root = folderWith({ ...files, "proc/cgroup": `0::${path}\n` });
  fill(root, { "proc/mountinfo": `30 20 0:26 / ${root}/fs rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n` });
  return { root, cgroup: new Cgroup(join(root, "proc")) };
}

test("version 2: the least limit of a cgroup and those above it counts, and cached files do not", () => {
  const { root, cgroup } = version2({
    "fs/pod/cpu.max": "150000 100000\n",
    "fs/pod/memory.max": `${512 * MIB}\n`,
    "fs/pod/memory.stat": `anon ${100 * MIB}\nfile ${400 * MIB}\nshmem ${MIB}\n`,
    "fs/pod/box/cpu.max": "max 100000\n",
    "fs/pod/box/cpu.stat": "usage_usec 7000\n",
    "fs/pod/box/memory.max": "max\n",
  });
  expect([cgroup.quota, cgroup.cpus, cgroup.memory, cgroup.cpuTime()]).toEqual([1.5, 1, 512 * MIB, 7]);
  expect(new Machine(root, cgroup).measure().memory).toEqual({ used: 101 * MIB, total: 512 * MIB });
});

test("version 2 in a namespace of its own: half a CPU is offered as one, and reported as it is", () => {
  const { root, cgroup } = version2({ "fs/cpu.max": "50000 100000\n" }, "/");
  expect([cgroup.cpus, new Machine(root, cgroup).measure().cpu.total]).toEqual([1, 0.5]);
});

test("version 1, as Docker mounts it", () => {
  const root = folderWith({
    "proc/cgroup": "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/\n",
    "cpu/cpu.cfs_quota_us": "100000\n",
    "cpu/cpu.cfs_period_us": "100000\n",
    "cpu/cpuacct.usage": "3000000\n",
    "memory/memory.limit_in_bytes": `${256 * MIB}\n`,
    "memory/memory.stat": `rss 1\ntotal_cache ${90 * MIB}\ntotal_rss ${9 * MIB}\ntotal_shmem 0\n`,
  });
  const mount = (name, options) => `31 20 0:27 /docker/1f ${root}/${name} ro - cgroup cgroup rw,${options}\n`;
  fill(root, { "proc/mountinfo": mount("cpu", "cpu,cpuacct") + mount("memory", "memory") });
  const cgroup = new Cgroup(join(root, "proc"));
  expect([cgroup.quota, cgroup.cpuTime(), cgroup.memoryUse()]).toEqual([1, 3, { used: 9 * MIB, total: 256 * MIB }]);
});

test("with no cgroups, the machine's CPUs and memory count", () => {
  const cgroup = new Cgroup(temporaryFolder());
  expect([cgroup.cpus, cgroup.memory, cgroup.memoryUse()]).toEqual([availableParallelism(), totalmem(), undefined]);
});

test("near the cgroup's limit idle executors are killed first, and then the largest alone", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const { root, cgroup } = version2({ "fs/pod/box/memory.max": `${2000 * MIB}\n` });
  const executors = new Set();
  const start = (mib, slots) => {
    const executor = { process: { pid: mib, hasExited: false, kill: vi.fn() }, slots: new Set(slots), crowd: null };
    return (executors.add(executor), executor);
  };
  const [idle, small, large] = [start(50, []), start(300, [1]), start(1500, [1])];
  new PressureGuard(cgroup, { measure: (pids) => pids.map((pid) => pid * MIB) }, executors, () => {}).start();
  const killsAt = (mib) => {
    fill(root, { "fs/pod/box/memory.stat": `anon ${mib * MIB}\n` });
    vi.advanceTimersByTime(1000);
    return [idle, small, large].map(({ process }) => process.kill.mock.calls.length);
  };
  expect(killsAt(1890)).toEqual([0, 0, 0]);
  expect(killsAt(1910)).toEqual([1, 0, 0]);
  idle.process.hasExited = executors.delete(idle);
  expect(killsAt(1910)).toEqual([1, 0, 1]);
  expect(large.process.kill.mock.calls[0][0]).toMatch(/was killed with 1.5 GiB, .* that its cgroup allows/);
});

function nodeIn(dir) {
  const options = { name: "n", cpus: 1, resources: [], labels: [], dir, secrets: [], executorTypes: {} };
  const { folder } = configureNode(options, {});
  onTestFinished(() => removeFolder(folder));
  return folder;
}

/** Leaves a lock as a process that was killed does. */
const abandon = (path) => takeLock(path)();

test("a dead node's folder is removed though its pid lives, and a running one's stays though its pid is unknown", () => {
  const dir = folderWith({ [`heddle-node-${process.pid}-killed/cache/blob`]: "x" });
  const [dead, elsewhere] = [`${process.pid}-killed`, "99999999-nearby"].map((end) => join(dir, `heddle-node-${end}`));
  abandon(join(dead, "lock"));
  renameSync(nodeIn(dir), elsewhere);
  nodeIn(dir);
  expect([existsSync(dead), existsSync(elsewhere)]).toEqual([false, true]);
});

test("a child process does not keep its parent's lock", async () => {
  const path = join(temporaryFolder(), "lock");
  const release = takeLock(path);
  const child = spawn("cat");
  onTestFinished(() => (child.kill(), once(child, "exit").then(() => {})));
  await once(child, "spawn");
  expect(takeLock(path)).toBeUndefined();
  release();
  expect(takeLock(path)).toBeTypeOf("function");
});

test("heddle up takes over its folder from a killed process that had the same pid", async () => {
  const dir = folderWith({ "heddle.pid": `${process.pid}\n` });
  abandon(join(dir, "heddle.lock"));
  const folder = claimFolder(dir, "test");
  expect(() => claimFolder(dir, "test")).toThrow(`is in use by process ${process.pid}`);
  await folder.release();
});
