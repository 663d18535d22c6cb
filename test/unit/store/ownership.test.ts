import { expect, test } from "vitest";
import { generationOf, uploaderOf, uploadFolder } from "../../../src/protocol/ids.js";
import { Ownership } from "../../../src/store/ownership.js";

/** The last generation is the current one. */
const lineage = (heartbeats) => ({ current: Object.keys(heartbeats).at(-1), heartbeats });
const marker = (heartbeats, age) => ({ ...lineage(heartbeats), interval: 10, modified: 1000 - age });

function claims(heartbeats, ...others) {
  const ownership = new Ownership(lineage(heartbeats), [marker(heartbeats, 0), ...others]);
  return ["a", "b", "c"].map((name) => ownership.claimTo(name));
}

test("after a restart, earlier blobs are the store's once the earlier server has been silent", () => {
  expect(claims({ a: 5, b: 1 }, marker({ a: 4 }, 30))).toEqual(["undecided", "own", "foreign"]);
  expect(claims({ a: 5, b: 1 }, marker({ a: 5 }, 31))).toEqual(["own", "own", "foreign"]);
});

test("a copy has no claim to any of the past once the original has gone on, however long ago", () => {
  expect(claims({ a: 9, b: 5, c: 1 }, marker({ a: 9, b: 6 }, 900))).toEqual(["foreign", "foreign", "own"]);
});

test("the original keeps what it writes now, and leaves the copy what they have in common", () => {
  expect(claims({ a: 9, b: 7 }, marker({ a: 9, b: 5, c: 1 }, 0))).toEqual(["foreign", "own", "foreign"]);
});

test("of two that started from the same data, each has only what came after", () => {
  expect(claims({ a: 9, b: 3, d: 1 }, marker({ a: 9, c: 1 }, 900))).toEqual(["foreign", "own", "foreign"]);
});

test("without its own marker, a store cannot tell how long another has been silent", () => {
  expect(new Ownership(lineage({ a: 5, b: 1 }), [marker({ a: 5 }, 900)]).claimTo("a")).toBe("undecided");
});

test("a key says who wrote it and in which generation, and one of release 0.1 is of the first", () => {
  const parts = (key) => [uploaderOf(key), generationOf(key)];
  expect(parts(`c/id/default/${uploadFolder("default.x-1", "ab12")}a.b`)).toEqual(["default.x-1", "ab12"]);
  expect(parts("c/id/default/default.x-1/a.b")).toEqual(["default.x-1", "0"]);
  expect(parts("c/id/.dead-letters/uuid")[1]).toBe("0");
});
