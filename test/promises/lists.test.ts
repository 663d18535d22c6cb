// The image of format 1 has only short lists. Long ones are stored as columns, and some rows stand for several.
import { expect, test } from "vitest";
import { unpack } from "../../src/protocol/wire/wire.js";
import { checkInvariants } from "../../src/state/invariants/index.js";
import { DEFAULT_POLICY } from "../../src/state/policy.js";
import { Store } from "../simulation/model/store.js";
import stored from "./stored/format-1-columns.json";
import lists from "./stored/format-1-lists.json";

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

test("the lists of format 1 give their attempts and watches", () => {
  const store = new Store();
  for (const [table, rows] of Object.entries(lists))
    for (const [id, row] of Object.entries(rows)) store.rows.get(table).set(id, Buffer.from(row, "base64"));
  const { tables } = store.load("later", DEFAULT_POLICY, 0);
  expect(checkInvariants(tables)).toEqual([]);
  const summary = ({ state, outputs: [{ holders, watches }] }) => [state.attempt.id, holders.length, watches.length];
  expect([...tables.tasks.values()].map(summary)).toEqual(["e1-8", "e1-9", "e1-a"].map((id) => [id, 1, 1]));
});
