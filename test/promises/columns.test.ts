// The image of format 1 has only short lists. Long ones are stored as columns.
import { expect, test } from "vitest";
import { unpack } from "../../src/protocol/wire.js";
import stored from "./stored/format-1-columns.json";

const read = (name) => unpack(Buffer.from(stored[name], "base64"));
const eight = (make) => Array.from({ length: 8 }, (_, index) => make(index));

test("a long page of events of format 1 is read", () => {
  const common = { type: "finished", name: "add", job: "p.1", attempt: 1, node: "n", placed: "queued", slot: 3 };
  expect(read("events").events).toEqual(eight((index) => ({ ...common, id: `p.1.${index}`, millis: index / 2 })));
});

test("a long order of format 1 is read", () => {
  expect(read("orders").orders[0].assignments).toEqual(
    eight((index) => ({
      attempt: `e-${index}`,
      task: `p.1.${index}`,
      number: 1,
      args: Buffer.of(index),
      inputs: [{ kind: "inline", bytes: Buffer.of(7, index), refs: [] }],
      refs: [],
      alone: false,
    })),
  );
});
