import { expect, test, vi } from "vitest";
import { deviceIds, Devices } from "../../../src/workers/node/resources/devices.js";

function node(count) {
  const devices = new Devices(deviceIds(count * 1000, undefined));
  return { devices, claim: (name, gpu, retry = () => {}) => devices.claim(name, gpu * 1000, retry)?.visible };
}

test("whole devices are exclusive, and an allocation keeps its own", () => {
  const { claim } = node(3);
  expect([claim("a", 2), claim("b", 1), claim("a", 2), claim("c", 0.1)]).toEqual(["0,1", "2", "0,1", undefined]);
});

test("a fraction goes to the fullest device that has room", () => {
  const { claim } = node(3);
  expect([claim("a", 0.5), claim("b", 0.75), claim("c", 0.25), claim("d", 1.5)]).toEqual(["0", "1", "1", "2,0"]);
});

test("what finds no room is told when some is freed, unless it has left", () => {
  const { devices, claim } = node(2);
  const [stays, leaves] = [vi.fn(), vi.fn()];
  expect([claim("a", 0.6), claim("b", 0.6), claim("c", 0.6, stays), claim("d", 1, leaves)]).toEqual([
    "0",
    "1",
    undefined,
    undefined,
  ]);
  devices.release("d");
  expect(stays).not.toHaveBeenCalled();
  devices.release("b");
  expect([stays.mock.calls.length, leaves.mock.calls.length, claim("c", 0.6)]).toEqual([1, 0, "1"]);
});

test("a node hands out the ids that it was started with", () => {
  expect(deviceIds(1500, "GPU-a, GPU-b,GPU-c")).toEqual(["GPU-a", "GPU-b"]);
  expect(deviceIds(0, "")).toEqual([]);
  for (const visible of ["", "-1", "0,0", "0,-1,2"]) expect(() => deviceIds(2000, visible)).toThrow(/offer fewer/);
  expect(() => deviceIds(1e15, undefined)).toThrow(/1024 at most/);
});
