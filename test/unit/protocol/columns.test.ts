import fc from "fast-check";
import { expect, test } from "vitest";
import { parseEnvelope } from "../../../src/protocol/wire/envelopes.js";
import { condense } from "../../../src/protocol/wire/forms.js";
import { pack, streamCodec, unpack } from "../../../src/protocol/wire/wire.js";

const SEEDED = { seed: 7, numRuns: 100 };
const { constant, constantFrom, record } = fc;

const mostly = (usual, ...rare) => fc.oneof({ arbitrary: usual, weight: 6 * rare.length }, ...rare);
const list = (item) => fc.array(item, { maxLength: 40, size: "max" });
const id = fc.stringMatching(/^[\w.:-]{1,30}$/);
const ids = mostly(constant([]), fc.array(id, { maxLength: 3 }));
const bytes = mostly(fc.nat(20), constantFrom(255, 256, 1000)).map((length) => Buffer.alloc(length, length));
const millis = fc.double({ min: 0, max: 1e6, noNaN: true });
const inline = record({ kind: constant("inline"), bytes, refs: ids });
const value = mostly(inline, record({ kind: constant("deferred"), id }));
const sometimes = (item, extra) =>
  mostly(
    item,
    fc.tuple(item, extra).map(([a, b]) => ({ ...a, ...b })),
  );

const args = mostly(bytes, constant(null));
const call = sometimes(
  record({ id, args, inputs: ids, refs: ids }),
  constantFrom({ delay: { wait: 5 } }, { trace: "00-1-2-01" }),
);
const assignment = sometimes(
  record({
    attempt: id,
    task: id,
    number: mostly(constant(1), constant(2)),
    args,
    inputs: fc.array(value, { maxLength: 2 }),
    refs: ids,
    alone: mostly(constant(false), constant(true)),
  }),
  constantFrom({ keyScope: "a" }, { after: { attempt: "a", outputs: [0] } }, { trace: "00-1-2-01" }),
);
const outputs = mostly(fc.tuple(value), fc.array(value, { maxLength: 2 }));
const result = sometimes(
  record({ type: constant("finished"), attempt: id, millis, outputs }),
  record({ snapshot: id }),
);
const submit = record({ type: constant("submit"), calls: list(call) });
const delivery = record({ type: constant("delivery"), id, delivery: value });
const steady = (usual, rare) => mostly(constant(usual), constant(rare));
const event = sometimes(
  record({
    type: constant("finished"),
    id,
    name: steady("à la ligne", "b"),
    job: steady("p.1", "p.2"),
    attempt: steady(1, 2),
    node: steady("n", "m"),
    placed: steady("queued", "room"),
    slot: fc.nat(),
    millis,
  }),
  constant({ type: "failed", cause: "why" }),
);
const message = fc.oneof(
  record({ messages: list(mostly(result, submit)) }),
  record({ orders: fc.array(record({ assignments: list(assignment) }), { maxLength: 3 }) }),
  record({ replies: list(mostly(delivery, constant({ type: "collect" }))) }),
  record({ events: list(event) }),
);

test("every list comes back as it was, whichever of its items fit the columns", () => {
  const [writer, reader] = [streamCodec(), streamCodec()];
  const property = fc.property(message, (sent) => {
    expect(unpack(pack(sent))).toEqual(sent);
    expect(reader.unpack(writer.pack(sent))).toEqual(sent);
  });
  fc.assert(property, SEEDED);
});

const finished = Array.from({ length: 100 }, (_, index) => ({
  type: "finished",
  attempt: `e-${index}`,
  millis: index / 8,
  outputs: [{ kind: "inline", bytes: Buffer.of(index), refs: [] }],
}));
const batch = { kind: "batch", sender: "p.1", address: "a", confirmed: 0, seq: 1, messages: finished };

test("small results leave nothing to be packed one by one, and the sender's own list is not changed", () => {
  expect(condense(batch).messages.others).toEqual([]);
  expect(parseEnvelope(pack(batch)).messages).toEqual(batch.messages);
});

test("an actor's report of many waiting calls arrives whole, at its node and at the leader", () => {
  const calls = Array.from({ length: 20 }, (_, index) => ({ id: `e-${index}`, awaited: [`p.1.${index}`] }));
  const waits = { type: "waits", attempt: "e-life", calls, isFull: true };
  expect(streamCodec().unpack(streamCodec().pack(waits))).toEqual(waits);
  expect(parseEnvelope(pack({ ...batch, messages: [waits] })).messages).toEqual([waits]);
});

test.each([
  ["ids", ({ ids }) => ({ ids: ids.subarray(1) })],
  ["data", ({ data }) => ({ data: data.subarray(0, -1) })],
  ["others", () => ({ others: [{ type: "join" }] })],
])("a batch whose column of %s has the wrong length is refused", (_, damage) => {
  const { messages } = condense(batch);
  const packed = pack({ ...batch, messages: { ...messages, ...damage(messages) } });
  expect(() => parseEnvelope(packed)).toThrow("the columns of a list differ in length");
});
