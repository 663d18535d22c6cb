// Tasks that are bound to targets, sweeps' runs, and the program that makes the keeper's requests.
import { writeSmall } from "../../../src/protocol/values/small-values.js";
import { INCOMPLETE } from "../../../src/protocol/sweeps.js";
import { targetingOf } from "../targets/requests.js";
import { Fault } from "./fault.js";
import { callOf, collectAll, DONE, specOf, start, tolerate } from "./scripts.js";

const CODE = "c0de";
export const KEEPING = { code: CODE, operations: [{ kind: "keep" }] };
/** A target may be unknown or too small at the call, and an orphan may be killed, with the actor that it runs in. */
export const TARGET_MISHAPS = ["REJECTED", "CANCELLED", "ACTOR_DIED"];

function needsOf(random) {
  return { demand: [["cpu", random.pick([250, 250, 1000])]], concurrency: random.pick([undefined, undefined, 3]) };
}

/** None of them waits for another task, which might need the room that it keeps. */
export function generateTargeted(random, code, count) {
  const specs = Array.from({ length: random.int(1, 4) }, () => ({
    ...needsOf(random),
    targeting: targetingOf(random),
  }));
  const tasks = Array.from({ length: count }, () => ({
    options: random.pick(specs),
    millis: random.pick([0, 3, 20, 80, 400]),
    pause: random.pick([0, 0, 0, 60]),
    fate: random.pick([null, null, null, null, null, "crash", "cancel"]),
  }));
  return { kind: "targeted", code, tasks };
}

function* runTargeted({ code, tasks }, frame) {
  const { client } = frame;
  const ids = [];
  for (const { options, millis, pause, fate } of tasks) {
    function* work({ client: attempt }) {
      yield attempt.timer(millis);
      if (fate === "crash" && attempt.assignment.number === 1) throw new Fault({ id: 0, fault: { kind: "crash" } });
      return DONE;
    }
    ids.push(start(frame, specOf(code, { name: millis > 50 ? "slow" : "quick", ...options }), work));
    if (pause || fate === "cancel") yield client.timer(pause || 15);
    if (fate === "cancel") client.send({ type: "cancel", ids: [ids.at(-1)], force: false });
  }
  client.world.count("targeted tasks answered", yield* collectAll(frame, TARGET_MISHAPS, ids));
}

function* runOnTarget({ client }) {
  const { world } = client;
  yield client.timer(world.random.pick([1, 10, 40, 200]));
  const fate = world.random.pick(["done", "done", "done", "done", "incomplete", "throw", "throw", "crash"]);
  world.count(`runs that end in: ${fate}`);
  if (fate === "incomplete") return [{ value: { refs: [] }, bytes: writeSmall(INCOMPLETE) }];
  if (fate !== "done") throw new Fault({ id: 0, fault: { kind: fate } });
  world.keeper.meter.succeed(client);
  return DONE;
}

function withTask(frame, request) {
  const { random } = frame.client.world;
  const spec = specOf(CODE, { name: "run", ...needsOf(random), targeting: targetingOf(random, 0) });
  return { ...request, spec, call: callOf(frame, runOnTarget) };
}

function* keep(_, frame) {
  const { client } = frame;
  const { world } = client;
  const { plan } = world.keeper;
  while (plan.length > 0) {
    if (plan[0].at > world.clock.now) yield client.timer(plan[0].at - world.clock.now);
    const { request } = plan.shift();
    // Remedies go together, which takes fewer steps.
    if (plan[0]?.at === 0) {
      client.send({ type: "request", request: world.nextId(), body: request });
      continue;
    }
    const asking = client.ask(request.op === "sweep" ? withTask(frame, request) : request);
    if (yield* tolerate(frame, ["REJECTED"], asking)) world.count(`requests: ${request.op}`);
  }
}

export const TARGET_OPERATIONS = { targeted: { weight: 0, run: runTargeted }, keep: { weight: 0, run: keep } };
