import { expect, test } from "vitest";
import { UNUSED_CODE } from "../../../src/handlers/code.js";
import { scenario } from "../support/kernel.js";

const HOUR = 3_600_000;

/** A job that stores these layers, by hash and size, and a manifest that names them. */
function ship(sim, hash, layers) {
  const job = sim.job(hash);
  const { peer } = job;
  for (const [layer, size] of Object.entries(layers)) {
    const file = { form: "file", name: "layer", isExecutable: false };
    peer.send({ type: "code", hash: layer, blob: { ...peer.blob(size).blob, file } });
  }
  peer.send({ type: "code", hash, blob: peer.blob(10).blob, layers: Object.keys(layers) });
  return job;
}

function find({ peer }, hash) {
  peer.send({ type: "findCode", hash });
  return peer.frames.flatMap(({ replies = [] }) => replies).findLast(({ type }) => type === "code").blob;
}

const stored = (sim, ...hashes) => hashes.filter((hash) => sim.tables.code.has(hash));

test("code outlasts its job and a takeover, until it has been unused for its time", () => {
  const sim = scenario({ codeKeep: 10_000 });
  ship(sim, "aa", { a1: 100 }).finish();
  sim.pass(8000);
  sim.reload();
  const second = sim.job("second");
  expect(find(second, "bb")).toBeNull();
  expect(find(second, "aa")).toMatchObject({ size: 10 });
  sim.pass(20_000);
  second.finish();
  sim.pass(8000);
  expect(stored(sim, "aa", "a1")).toEqual(["aa", "a1"]);
  const keys = ["aa", "a1"].map((hash) => sim.tables.code.get(hash).blob.key);
  sim.pass(3000);
  expect(stored(sim, "aa", "a1")).toEqual([]);
  expect(sim.trash).toEqual(expect.arrayContaining(keys));
});

test("a layer stays for as long as any version that names it, and is stored once", () => {
  const sim = scenario();
  const [first, second] = [ship(sim, "aa", { cc: 100, a1: 100 }), ship(sim, "bb", { cc: 200 })];
  expect(find(second, "cc")).toMatchObject({ size: 100 });
  first.finish();
  expect(stored(sim, "aa", "a1", "bb", "cc")).toEqual(["bb", "cc"]);
  second.finish();
  expect(stored(sim, "bb", "cc")).toEqual([]);
});

test("unused code is bounded in bytes, and the oldest goes first", () => {
  const sim = scenario({ codeKeep: HOUR });
  ship(sim, "dd", { d1: UNUSED_CODE.bytes });
  for (const name of ["a", "b", "c"]) {
    ship(sim, name + name, { [`${name}1`]: UNUSED_CODE.bytes * 0.4 }).finish();
    sim.pass(1000);
  }
  expect(stored(sim, "aa", "a1", "bb", "b1", "cc", "c1", "dd", "d1").join()).toBe("bb,b1,cc,c1,dd,d1");
});

test("a manifest whose layers its job does not hold is not taken", () => {
  const sim = scenario();
  const { peer } = sim.driver;
  const { blob } = peer.blob(10);
  peer.send({ type: "code", hash: "aa", blob, layers: ["a1"] });
  expect([find(sim.driver, "aa"), sim.trash]).toEqual([null, [blob.key]]);
});
