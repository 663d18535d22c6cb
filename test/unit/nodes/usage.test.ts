import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { Cgroup } from "../../../src/support/cgroup.js";
import { trafficIn } from "../../../src/workers/node/resources/machine.js";
import { openGauge, PsGauge } from "../../../src/workers/node/resources/resident.js";
import { reportUsage } from "../../../src/workers/node/usage.js";

const MIB = 2 ** 20;

test("traffic is that of all interfaces but loopback", () => {
  const table = `Inter-|   Receive  |  Transmit
    lo: 900 1 0 0 0 0 0 0 900 1 0 0 0 0 0 0
  eth0:100 1 0 0 0 0 0 0  20 1 0 0 0 0 0 0
  eth1:   3 1 0 0 0 0 0 0   4 1 0 0 0 0 0 0`;
  expect(trafficIn(table)).toEqual({ received: 103, sent: 24 });
});

test("a group's memory includes its leader's children, with /proc or without", async () => {
  const script = "const b = Buffer.alloc(100 * 2 ** 20, 1); console.log(); setTimeout(() => b, 30000)";
  const shell = spawn("sh", ["-c", '"$0" -e "$1"; exit', process.execPath, script], { detached: true });
  onTestFinished(() => void process.kill(-shell.pid, "SIGKILL"));
  await once(shell.stdout, "data");
  for (const gauge of [openGauge(), new PsGauge()]) {
    for (const bytes of [...gauge.measure([shell.pid]), gauge.measureExactly(shell.pid)]) {
      expect(bytes).toBeGreaterThan(100 * MIB);
      expect(bytes).toBeLessThan(200 * MIB);
    }
  }
});

test("a node reports every 5 s, but not during an outage", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const tell = vi.fn();
  const batcher = { push: tell, waited: 0 };
  const config = { folder: tmpdir(), cgroup: new Cgroup(), logs: { expire() {} } };
  reportUsage(config, { measureAll: () => [] }, { size: 0, capacity: 1 }, batcher);
  const reportsIn = (millis) => (tell.mockClear(), vi.advanceTimersByTime(millis), tell.mock.calls.length);
  expect([reportsIn(1000), reportsIn(10_000)]).toEqual([1, 2]);
  batcher.waited = 5000;
  expect(reportsIn(60_000)).toBe(0);
  batcher.waited = 0;
  expect(reportsIn(5000)).toBe(1);
});
