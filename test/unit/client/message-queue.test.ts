import { expect, test } from "vitest";
import { BATCH_BYTES } from "../../../src/protocol/limits.js";
import { MessageQueue } from "../../../src/link/message-queue.js";

const spec = { name: "task", returns: 1, demand: [], labels: [] };
const submit = (id, inputs = [], size = 1) => ({
  type: "submit",
  spec,
  calls: [{ id, args: new Uint8Array(size), inputs, refs: [] }],
});
const about = (type, ...ids) => ({ type, ids });
const put = (id, ...refs) => ({ type: "put", id, value: { kind: "inline", bytes: new Uint8Array(1), refs } });

function queueOf(...messages) {
  const queue = new MessageQueue();
  for (const message of messages) queue.push(message);
  return queue;
}

const take = (queue, credit) =>
  queue
    .take(credit)
    .map(({ type, id, ids, calls }) => [type, id ?? ids ?? calls?.map((call) => call.id) ?? []].flat().join(" "));

test("neighbours of one kind are merged, and the order is kept", () => {
  const queue = queueOf(submit("a"), submit("b"), about("release", "a"), about("release", "b"), submit("c"));
  expect(take(queue, true)).toEqual(["submit a b", "release a b", "submit c"]);
  expect([queue.isEmpty, queue.weight]).toEqual([true, 0]);
});

test("messages of different speakers, specs or wishes stay apart", () => {
  const queue = queueOf(
    { ...about("hold", "a"), by: "one" },
    { ...about("hold", "b"), by: "two" },
    { ...about("watch", "a"), values: true },
    { ...about("watch", "b"), values: false },
    submit("c"),
    { ...submit("d"), spec: { ...spec } },
  );
  expect(queue.take()).toHaveLength(6);
});

test("a batch closes at its weight", () => {
  const queue = queueOf(..."abcde".split("").map((id) => submit(id, [], BATCH_BYTES / 2)));
  expect([take(queue, true), take(queue, true), take(queue, true)].map(({ length }) => length)).toEqual([2, 2, 1]);
});

test("without credit, new tasks wait while releases and cancels of other objects pass", () => {
  const queue = queueOf(submit("new", ["input"]), about("release", "old", "input"), about("cancel", "new", "running"));
  expect(take(queue, false)).toEqual(["release old", "cancel running"]);
  expect(take(queue, false)).toEqual([]);
  queue.push(submit("newer"));
  expect(take(queue, true)).toEqual(["submit new", "release input", "cancel new", "submit newer"]);
  expect([queue.isEmpty, queue.weight]).toEqual([true, 0]);
});

test("whatever names a waiting task's output waits too, however indirectly", () => {
  const second = { ...submit("pair"), spec: { ...spec, returns: 2 } };
  const queue = queueOf(second, put("box", "pair:1"), { type: "all", id: "list", members: ["box"] }, put("free"));
  expect(take(queue, false)).toEqual(["put free"]);
  expect(take(queue, true)).toEqual(["submit pair", "put box", "all list"]);
});

test("a release does not overtake a waiting hold", () => {
  const queue = queueOf(submit("new", ["inner"]), about("hold", "inner"), about("release", "outer"));
  expect(take(queue, false)).toEqual([]);
  expect(take(queue, true)).toEqual(["submit new", "hold inner", "release outer"]);
});

test("a job's orderly end waits for its tasks, and its cancellation does not", () => {
  expect(take(queueOf(submit("new"), { type: "finish", cancel: false }), false)).toEqual([]);
  expect(take(queueOf(submit("new"), { type: "finish", cancel: true }), false)).toEqual(["finish"]);
});

test("a task that is already sent can be cancelled even though a waiting one takes it as input", () => {
  const queue = queueOf(submit("new", ["running"]), about("cancel", "running"), about("release", "running"));
  expect(take(queue, false)).toEqual(["cancel running"]);
  expect(take(queue, true)).toEqual(["submit new", "release running"]);
});

test("an object that is already sent can be read and inspected even though a waiting task takes it as input", () => {
  const queue = queueOf(submit("new", ["old"]), about("watch", "old", "new"), about("inspect", "old"));
  expect(take(queue, false)).toEqual(["watch old", "inspect old"]);
  expect(take(queue, true)).toEqual(["submit new", "watch new"]);
});

test("an upload's end is not held up by the waiting task that needs it", () => {
  const queue = queueOf({ type: "upload", id: "large", refs: [] }, submit("new", ["large"]));
  queue.push({ type: "uploaded", id: "large", blob: { key: "key", size: 1, crc32: 0 } });
  expect(take(queue, false)).toEqual(["upload large", "uploaded large"]);
});
