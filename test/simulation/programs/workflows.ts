// Orders that charge, call a task, sleep and wait for messages, and that refund after a failure or a cancel.
import assert from "node:assert/strict";
import { unscoped } from "../../../src/state/scopes.js";
import { Run, SUSPENDED } from "../model/run.js";
import { Fault } from "./fault.js";
import { maySubmit, submit } from "./keys.js";
import { affords, callOf, DONE, specOf, start, tolerate } from "./scripts.js";

function orderOf({ code, failures, size, nap }, seen) {
  const known = new Map();
  let shipments = 0;
  function* ship({ client }) {
    yield client.timer(client.world.random.pick([5, 300]));
    if (++shipments <= failures) throw new Fault({ id: 0, fault: { kind: "throw" } });
    return DONE;
  }
  function* flow(run, frame) {
    yield* run.step("step charge#1", size);
    try {
      yield* run.get(
        "get#1",
        run.call("call ship#1", specOf(code), () => callOf(frame, ship)),
      );
      run.sleep("sleep#1", nap);
      const words = [yield* run.receive("receive word#1"), yield* run.receive("receive word#2")];
      return [{ value: { text: words.join(" "), refs: [] } }];
    } catch (thrown) {
      if (thrown !== SUSPENDED) yield* run.step("step refund#1");
      throw thrown;
    }
  }
  return function* order(frame) {
    const run = new Run(frame.client, known);
    yield* run.open();
    seen.hasCharged ||= known.has("step charge#1");
    try {
      return yield* flow(run, frame);
    } catch (thrown) {
      if (thrown === SUSPENDED) return [];
      seen.hasRefunded = true;
      throw thrown;
    }
  };
}

function* sendWords({ client }, key) {
  for (const word of ["one", "one", "two"]) {
    yield client.timer(client.world.random.pick([0, 60, 600]));
    yield* client.ask({ op: "send", key, deployment: null, name: "word", id: word, bytes: Buffer.from(word) });
  }
}

/** A submitted run waits on after its driver has died. */
export function* sendMissingWords(frame) {
  const { store } = frame.client.world;
  for (const id of [...store.rows.get("journals").keys()]) {
    const [, address = "", , task, , , waits] = store.row("journals", id) ?? [];
    const [queue, key] = unscoped(address);
    if (task && waits?.[2].length > 0 && queue === store.row("jobs", frame.client.job)?.[0].queue)
      yield* sendWords(frame, key);
  }
}

function* checkWords(frame, id, planned) {
  const { world } = frame.client;
  const value = yield* tolerate(frame, planned, frame.client.get(id), ["throw@0"]);
  if (value && !world.rolledBack)
    assert.equal(value.text, "one two", "A run has received other messages than were sent.");
  if (value) world.count("runs finished");
  frame.client.release(id);
  return value;
}

function* runOrder(operation, frame) {
  const { code, ending, isShared } = operation;
  const { client } = frame;
  const { world } = client;
  const seen = { hasCharged: false, hasRefunded: false };
  const spec = specOf(code, { name: "order", isWorkflow: true, ...(isShared && { demand: [], concurrency: 5 }) });
  if (ending === "retry" && maySubmit(frame)) {
    const [order, key] = [orderOf({ ...operation, failures: 1 }, seen), `order ${world.nextId()}`];
    const first = yield* submit(frame, spec, callOf(frame, order), key, false);
    yield* sendWords(frame, key);
    if (yield* checkWords(frame, first, ["throw@0"])) return;
    const second = yield* submit(frame, spec, callOf(frame, order), key, true);
    if (yield* checkWords(frame, second, [])) world.count("runs retried");
    return;
  }
  const id = start(frame, spec, orderOf(operation, seen));
  if (ending !== "cancel") return (yield* sendWords(frame, id), yield* checkWords(frame, id, []));
  yield client.timer(world.random.pick([0, 100, 1000]));
  const isOwed = seen.hasCharged;
  client.send({ type: "cancel", ids: [id], force: false });
  yield* checkWords(frame, id, ["CANCELLED"]);
  if (!isOwed || world.hasLostWork || world.rolledBack || world.hasStoppedJob) return;
  assert.ok(seen.hasRefunded, "A cancelled run was not undone.");
  world.count("runs undone");
}

export const WORKFLOW_OPERATIONS = {
  order: {
    weight: 2,
    generate: (scope) =>
      !scope.site &&
      affords(scope) && {
        code: scope.generator.code,
        ending: scope.random.pick(["plain", "cancel", "retry"]),
        isShared: scope.random.chance(0.7),
        size: scope.random.pick([0, 0, 0, 40_000]),
        nap: scope.random.pick([0, 100, 1500]),
      },
    run: runOrder,
  },
};
