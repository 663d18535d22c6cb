// Starts an actor or a pool, calls it from several places, and ends it in one of the ways there are.
import assert from "node:assert/strict";
import { targetingOf } from "../targets/requests.js";
import { Fault } from "./fault.js";
import { affords, callOf, collectAll, DONE, specOf, start } from "./scripts.js";
import { readStream, streamOf } from "./streams.js";
import { TARGET_MISHAPS } from "./targets.js";

export const CLASS = "Log";
export const DETACHED_ACTORS = ["first", "second"];

export function createActor(frame, code, options, terms = {}, fault = null, refs = []) {
  const { client } = frame;
  function* construct({ client: life }) {
    yield life.timer(5);
    if (life.assignment.number <= fault?.times) throw new Fault({ id: 0, fault });
  }
  const call = callOf(frame, construct, { refs });
  const spec = specOf(code, { name: CLASS, demand: [], life: { snapshotEvery: 0 }, ...options });
  const defaults = { name: null, detached: false, reuse: false, size: null };
  client.send({ type: "actor", id: call.id, spec, call, terms: { ...defaults, ...terms } });
  return call.id;
}

function methodOf(actor, name, options = {}) {
  return specOf("", { name, demand: [], retries: 0, method: { actor, name }, ...options });
}

/** A value that comes late, so that the call which needs it holds back those behind it. */
function slowInput(frame, code) {
  return start(frame, specOf(code, { demand: [] }), function* ({ client }) {
    yield client.timer(30);
    return DONE;
  });
}

/** Makes the calls as one caller, and gives their ids. */
export function* callActor(frame, code, actor, calls, isOrdered) {
  const { client } = frame;
  const caller = isOrdered ? client.world.nextId() : null;
  const ids = [];
  for (const [number, { kind, millis, pause, targeting }] of calls.entries()) {
    function* method({ client: call, slots }) {
      call.begin(caller, number);
      if (millis > 0) yield call.timer(millis);
      const { life } = call;
      if (kind === "crash") return yield () => void life.fail("crash", { code: "CRASHED", message: "Crashed." });
      if (kind === "keep") life.state.refs = [...new Set([...life.state.refs, ...slots])];
      return DONE;
    }
    const inputs = kind === "late" ? [slowInput(frame, code)] : [];
    const refs = kind === "keep" ? [actor] : [];
    ids.push(start(frame, methodOf(actor, millis > 50 ? "slow" : "quick", { targeting }), method, { inputs, refs }));
    for (const input of inputs) client.release(input);
    if (pause) yield client.timer(pause);
    if (kind === "cancel") client.send({ type: "cancel", ids: [ids.at(-1)], force: false });
  }
  return ids;
}

function generateCalls(random, kinds, targetings) {
  return Array.from({ length: random.int(1, 6) }, () => ({
    kind: random.pick([...Array(6).fill("plain"), ...kinds]),
    millis: random.pick([0, 1, 1, 5, 5, 80]),
    pause: random.pick([0, 0, 0, 20]),
    targeting: targetings && random.pick(targetings),
  }));
}

function generateActor(scope) {
  if (!affords(scope)) return undefined;
  const { random, generator, site } = scope;
  const naming = random.pick([null, null, null, "named", "detached"]);
  const size = !naming && random.chance(0.3) ? random.int(1, 3) : null;
  // A task that waits for an actor which needs the CPU that it has lent would wait for ever, by design.
  const hasCpu = !site && !naming && random.chance(0.5);
  const retries = random.pick([0, 1, 3]);
  // One that keeps its own handle lasts as long as its job.
  const kinds = [
    "late",
    "late",
    "cancel",
    ...(random.chance(0.6) ? ["crash", "crash"] : []),
    ...(hasCpu ? [] : ["keep"]),
  ];
  const fault = !naming &&
    random.chance(0.15) && { kind: random.pick(["throw", "crash"]), times: random.pick([1, Infinity]) };
  const usual = generator.hasTargets && targetingOf(random);
  const targetings = usual ? [usual, usual, usual, targetingOf(random), undefined] : undefined;
  return {
    code: generator.code,
    options: {
      demand: hasCpu ? [["cpu", 150]] : [],
      retries,
      concurrency: random.pick([undefined, undefined, 2]),
      life: { snapshotEvery: retries > 0 ? random.pick([0, 1, 1, 2]) : 0 },
    },
    terms: { size, detached: naming === "detached", reuse: naming !== null },
    naming,
    fault: fault || null,
    refs: scope.slots(1),
    calls: generateCalls(random, kinds, targetings),
    others: Array.from({ length: random.pick([0, 0, 1, 2]) }, () => generateCalls(random, kinds, targetings)),
    stream: random.chance(0.2) && streamOf(random, false),
    end: random.pick(["release", "release early", "drop", "kill", "kill early", "leave"]),
  };
}

/** The causes with which its calls may fail when nothing else goes wrong. */
function plannedFor({ naming, fault, calls, others, end }) {
  const kinds = [calls, ...others].flat().map(({ kind }) => kind);
  // Whoever else has the name may crash it, kill it or be the job that it ends with.
  const mayDie = naming || fault || end === "kill early" || kinds.includes("crash");
  return [
    ...(mayDie ? ["ACTOR_DIED"] : []),
    ...(fault ? [`${fault.kind}@0`] : []),
    ...(kinds.includes("cancel") ? ["CANCELLED"] : []),
    ...([calls, ...others].flat().some(({ targeting }) => targeting) ? TARGET_MISHAPS : []),
  ];
}

function* checkKilled(frame, code, actor, planned) {
  const { client } = frame;
  yield* client.ask({ op: "kill", id: actor });
  const ids = yield* callActor(frame, code, actor, [{ kind: "plain" }], false);
  assert.equal(yield* collectAll(frame, [...planned, "ACTOR_DIED"], ids), 0, "A dead actor has answered.");
  client.world.count("actors killed");
}

function* runActor(operation, frame) {
  const { code, options, terms, naming, fault, refs, calls, others, stream, end } = operation;
  const { client, slots } = frame;
  const { world } = client;
  const planned = plannedFor(operation);
  const isOrdered = terms.size === null;
  const name = naming && (terms.detached ? world.random.pick(DETACHED_ACTORS) : "shared");
  const actor = createActor(
    frame,
    code,
    options,
    { ...terms, name },
    fault,
    refs.map((slot) => slots[slot]),
  );
  world.count(isOrdered ? `actors: ${naming ?? "plain"}` : "pools");
  const ids = others.map((theirs) => {
    function* caller(inner) {
      world.count("handles passed to tasks");
      yield* collectAll(inner, planned, yield* callActor(inner, code, inner.slots[0], theirs, isOrdered));
      return DONE;
    }
    return start(frame, specOf(code), caller, { refs: [actor] });
  });
  // Nobody waits for a reader in another task, so the kill may come first.
  const whileReading = end === "kill" && stream.reader !== "here" ? [...planned, "ACTOR_DIED"] : planned;
  if (stream) yield* readStream(frame, code, stream, whileReading, methodOf(actor, "items"));
  ids.push(...(yield* callActor(frame, code, actor, calls, isOrdered)));
  if (end === "release early") client.release(actor);
  if (end === "kill early") yield* checkKilled(frame, code, actor, planned);
  if (end !== "leave") world.count("calls answered", yield* collectAll(frame, planned, ids));
  if (end === "kill") yield* checkKilled(frame, code, actor, planned);
  if (end === "release") client.release(actor);
  if (end === "drop" || end === "leave") client.drop(actor);
}

export const ACTOR_OPERATIONS = { actor: { weight: 3, generate: generateActor, run: runActor } };
