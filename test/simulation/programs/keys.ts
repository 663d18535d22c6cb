// Parents that are retried over their keyed children, and submitted work that refers to its caller's.
import assert from "node:assert/strict";
import { keyedCallId } from "../../../src/protocol/keys.js";
import { checkKeyedStart } from "../checks.js";
import { Fault } from "./fault.js";
import { affords, callOf, DONE, specOf, start, tolerate } from "./scripts.js";

/** Long enough for a retry to come through any fault. */
const TTL = 30_000;

/** Gives the call its key, and the id that goes with it. `hash` stands for its arguments. */
export function withKey({ job, assignment }, spec, call, name, hash) {
  const key = { name, hash, refs: [...call.inputs, ...call.refs] };
  return { ...call, key, id: keyedCallId({ job, keyScope: assignment?.keyScope }, spec, key) };
}

/** The value of a keyed child, whose arguments are never the same twice. */
function* callKeyed(frame, code, name, script) {
  const { client } = frame;
  const spec = specOf(code, { name: name.split(" ")[0], retries: 1 });
  const checked = (inner) => (checkKeyedStart(inner.client, name), script(inner));
  const call = withKey(client, spec, callOf(frame, checked), name, `at ${client.world.nextId()}`);
  client.send({ type: "submit", spec, calls: [call] });
  return yield* client.get(client.own(call.id));
}

/** It charges, perhaps through a child with no key, and ships, which fails until the carrier is back. */
function checkoutOf({ code, isNested, failures, crashes }, order) {
  const receipts = new Set();
  let shipments = 0;
  function* charge({ client }) {
    yield client.timer(client.world.random.pick([0, 10, 200]));
    return [{ value: { text: `receipt ${client.id}`, refs: [] } }];
  }
  function* ship({ client }) {
    yield client.timer(5);
    if (++shipments > 1) client.world.count("failed keyed children run again");
    if (shipments <= failures) throw new Fault({ id: 0, fault: { kind: "throw" } });
    return DONE;
  }
  function* pay(frame) {
    const { world } = frame.client;
    const { text } = yield* callKeyed(frame, code, `charge ${order}`, charge);
    if (receipts.has(text)) world.count("finished keyed children kept");
    assert.ok(receipts.add(text).size === 1 || world.rolledBack, `Order ${order} has two receipts.`);
    return DONE;
  }
  return function* checkout(frame) {
    const { client } = frame;
    yield* isNested ? client.get(start(frame, specOf(code), pay)) : pay(frame);
    if (crashes && client.assignment.number === 1) throw new Fault({ id: 0, fault: { kind: "crash" } });
    yield* callKeyed(frame, code, `ship ${order}`, ship);
    return DONE;
  };
}

export function* submit({ client }, spec, call, key, retry) {
  const keyed = key ? { ...call, key: { name: key, hash: "order", refs: [] } } : call;
  return client.own(yield* client.ask({ op: "submit", spec, call: keyed, key, ttl: key ? TTL : 0, retry }));
}

/** A tenant file may leave a standing job no room beside the driver that waits for it. */
export const maySubmit = ({ client, site }) => !site && !client.world.operator.hasFile;

function* runCheckout(operation, frame) {
  const { code, failures, isSubmitted } = operation;
  const { client } = frame;
  const order = client.world.nextId();
  const checkout = checkoutOf(operation, order);
  if (!isSubmitted || !maySubmit(frame)) {
    const id = start(frame, specOf(code, { retryOn: true, retries: failures + 1 }), checkout);
    yield* tolerate(frame, [], client.get(id), ["throw@0"]);
    return client.release(id);
  }
  for (let run = 0; run <= failures; run++) {
    const id = yield* submit(frame, specOf(code), callOf(frame, checkout), `order ${order}`, run > 0);
    if (run > 0) client.world.count("keys submitted with retry");
    yield* tolerate(frame, run < failures ? ["throw@0"] : [], client.get(id), ["throw@0"]);
    client.release(id);
  }
}

/** Submits a task whose argument has a ref to a slow chain of the driver's, and does not wait for it. */
function* runOutliving({ code }, frame) {
  if (!maySubmit(frame)) return;
  const { client } = frame;
  function* slow(inner) {
    yield inner.client.timer(inner.client.world.random.pick([10, 2000]));
    return DONE;
  }
  function* reader(inner) {
    const isRead = yield* tolerate(inner, [], inner.client.get(inner.slots[0]));
    if (isRead && !client.world.store.row("senders", client.job))
      client.world.count("tasks that outlived their driver");
    return DONE;
  }
  const first = start(frame, specOf(code), slow);
  const second = start(frame, specOf(code), slow, { inputs: [first] });
  const id = yield* submit(frame, specOf(code), callOf(frame, reader, { refs: [second] }), null, false);
  for (const each of [first, second, id]) client.release(each);
}

export const KEY_OPERATIONS = {
  checkout: {
    weight: 1,
    generate: (scope) =>
      affords(scope) && {
        code: scope.generator.code,
        isNested: scope.random.chance(0.5),
        isSubmitted: scope.random.chance(0.6),
        crashes: scope.random.chance(0.3),
        failures: scope.random.int(0, 2),
      },
    run: runCheckout,
  },
  outliving: {
    weight: 1,
    generate: (scope) => !scope.site && affords(scope) && { code: scope.generator.code },
    run: runOutliving,
  },
};
