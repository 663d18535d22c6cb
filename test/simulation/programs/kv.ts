// Uses a key of its own, and competes with the other jobs of its queue for one.
import assert from "node:assert/strict";

export const NAMESPACE = "shared";

function* runKv(_, { client }) {
  const { world } = client;
  const ask = (op, key, fields = {}) => client.ask({ op, namespace: NAMESPACE, key, ...fields });
  const own = `own ${world.nextId()}.`;
  const bytes = Buffer.from(own);
  const seen = [
    yield* ask("kvSet", own, { bytes, ifAbsent: false }),
    yield* client.ask({ op: "kvKeys", namespace: NAMESPACE, prefix: own }),
    yield* ask("kvDelete", own),
    yield* ask("kvGet", own),
  ];
  const hasWon = yield* ask("kvSet", "leader", { bytes, ifAbsent: true });
  const leader = String(yield* ask("kvGet", "leader"));
  const queue = world.store.row("jobs", client.job)?.[0].queue;
  if (world.rolledBack || !queue) return;
  if (!world.elected.has(queue)) world.elected.set(queue, leader);
  assert.deepEqual(seen, [true, [own], true, null], "A key was not as its only user left it.");
  assert.equal(hasWon, leader === own, "Set-if-absent gave the wrong answer.");
  assert.equal(leader, world.elected.get(queue), "Set-if-absent has replaced a value.");
  world.count(hasWon ? "keys won" : "keys found taken");
}

export const KV_OPERATIONS = { kv: { weight: 1, generate: ({ random }) => random.chance(0.4) && {}, run: runKv } };
