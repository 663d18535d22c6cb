// What must hold after each commit, at each `get`, and at the end.
import assert from "node:assert/strict";
import { checkInvariants } from "../../src/state/invariants/index.js";
import { causeOf, explains, lineOf } from "./programs/meanings.js";

function fingerprint(content) {
  if (content.kind === "list") return `[${content.members.map(fingerprint)}]`;
  return content.blob?.key ?? content.error?.message ?? content.bytes?.toString() ?? content.id;
}

/** Whoever reads an object, whenever, gets the same. */
function checkDeliveries({ delivered }, { letters }) {
  const replies = [
    ...letters.flatMap(({ frame }) => frame.replies ?? []),
    ...letters.flatMap(({ frame }) => frame.orders ?? []).flatMap((order) => order.reply ?? []),
  ];
  for (const { type, id, delivery } of replies) {
    if (type !== "delivery" || delivery.kind === "settled") continue;
    const print = fingerprint(delivery);
    assert.equal(print, delivered.get(id) ?? print, `Object ${id} has changed.`);
    delivered.set(id, print);
  }
}

function checkHistory(world, { history }) {
  for (const { topic, last, events } of history.map(({ page }) => page)) {
    assert.equal(last - events.length, world.cursors.get(topic) ?? 0, `The events of ${topic} are misnumbered.`);
    world.cursors.set(topic, last);
    world.count("events numbered", events.length);
    if (topic === "tasks") world.count("cache hits", events.filter(({ cached }) => cached).length);
    if (topic === "tasks") for (const { id, type } of events) world.ends.set(id, type);
  }
}

export function checkCommit(world, tables, outcome) {
  const breaches = [...checkInvariants(tables), ...world.store.differences(tables)];
  // A rollback brings back rows whose blobs were rightly deleted.
  for (const key of world.rolledBack ? [] : [...tables.blobs, ...tables.archived.blobs]) {
    if (!world.blobs.has(key) && !world.localBlobs.has(key)) breaches.push(`Blob ${key} is named but deleted.`);
  }
  for (const [address, { last }] of new Map(outcome.letters.map((letter) => [letter.address, letter])))
    if (!last && !tables.addresses.has(address)) breaches.push(`The reply stream of ${address} would never expire.`);
  if (breaches.length > 0) assert.fail(breaches.join("\n"));
  checkDeliveries(world, outcome);
  checkHistory(world, outcome);
  world.hasStoppedJob ||= outcome.logs.some(({ text }) => text.includes("did not get its gang placed in time"));
  world.reservations = tables.reservations.size;
  for (const { handle } of tables.pendingGroups)
    world.count(`commits with a group ${handle.state.kind === "pending" ? "waiting" : "displaced"}`);
}

/** Whether the tables would still take this attempt's result. One that is being stopped may see anything fail. */
export function stillCounts({ store }, attempt) {
  const [task] = store.row("attempts", attempt.id) ?? [];
  return task && store.row("tasks", task)[7] !== "finished" && store.row("jobs", attempt.job)[1] !== "ending";
}

/** Finished keyed work is never run again. A node that has been given up may still begin an attempt that does not count. */
export function checkKeyedStart(attempt, key) {
  const { world, assignment } = attempt;
  const tasks = world.keyed.get(key) ?? new Set();
  world.keyed.set(key, tasks.add(assignment.task));
  if (world.rolledBack || !stillCounts(world, attempt)) return;
  for (const task of tasks)
    assert.notEqual(world.ends.get(task), "finished", `The finished work of key "${key}" was run again.`);
}

export function checkValue({ client }, expected, { text }) {
  assert.equal(text, expected.text, "A get gave another value than the plain evaluation.");
  client.world.count("values checked");
}

export function checkError({ client, site }, expected, error) {
  const { world } = client;
  const cause = causeOf(error);
  if (site ? !stillCounts(world, client) : !world.store.row("senders", client.job)) return;
  world.count("errors checked");
  if (cause === "OBJECT_LOST" && world.rolledBack) return world.count("blobs lost to a rollback");
  // It may be left over from an attempt that timed out, and see its siblings cancelled before it is.
  if (cause === "CANCELLED" && lineOf(site?.parent).some(({ fault }) => fault?.kind === "timeout")) return;
  assert.ok(explains(expected.needs, cause, world.hasLostWork), `A get failed for no reason: ${error.message}`);
}

/** For code outside the plain evaluation, which says itself what causes it has `planned`. */
export function checkMishap({ client, site }, error, planned) {
  const { world } = client;
  const cause = causeOf(error);
  if (world.rolledBack || (site ? !stillCounts(world, client) : !world.store.row("senders", client.job))) return;
  const isCancelled = lineOf(site).some(({ isCancelled, fault }) => isCancelled || fault?.kind === "timeout");
  const excused = [
    ...(world.hasLostWork ? ["CRASHED", "ACTOR_DIED", "crash@0"] : []),
    // A job that is stopped on purpose cancels even what submitted work refers to.
    ...(isCancelled || (world.hasStoppedJob && /because its job ended/.test(error.message)) ? ["CANCELLED"] : []),
  ];
  assert.ok([...planned, ...excused].includes(cause), `It failed for no reason: ${error.message}`);
}

export function checkUnobserved(world, { count, errors }) {
  world.count("unobserved failures", count);
  for (const error of errors) {
    // Only the core rejects, and these programs give it no other reason to than their targets.
    if (world.keeper && /is refused: (the target|it uses)/.test(error.message)) continue;
    if (/was retried, and did not repeat/.test(error.message)) continue;
    assert.notEqual(causeOf(error), "REJECTED", `A job ended with an error of the core's making: ${error.message}`);
  }
}

/** What the jobs have left behind, other than the rows of the nodes themselves. */
export function litter(world) {
  const tables = world.store.leftovers().filter((table) => !["senders", "nodes"].includes(table));
  const busy = world.nodes.filter(({ attempts, cache }) => attempts.size + cache.copies.size > 0);
  const queues = [...world.store.rows.get("tenants").keys()].filter(
    (id) => world.store.row("tenants", id)[0] !== "configured",
  );
  return [
    ...tables.map((table) => `the ${table} table`),
    ...busy.map(({ address }) => `node ${address}`),
    ...queues.map((id) => `queue ${id}`),
    ...(world.keeper?.meter.indexed ?? []).map((key) => `the index of ${key}`),
    ...(world.reservations > 0 ? ["the reservations"] : []),
  ];
}
