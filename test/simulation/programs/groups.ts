// Reserves a placement group, runs tasks and an actor in it, and gives it back.
import { STRATEGIES } from "../../../src/protocol/requests.js";
import { callActor, createActor } from "./actors.js";
import { affords, collectAll, DONE, specOf, start, tolerate } from "./scripts.js";

export const DETACHED_GROUP = "kept";

function generateGroup(scope) {
  if (!affords(scope)) return undefined;
  const { random, generator, site } = scope;
  const detached = random.chance(0.15);
  // Desks are scarce, so groups wait for each other. One that may outlast its maker must not be in anyone's way.
  const desk = [["desk", random.pick([100, 300])]];
  const demand = detached ? [["shelf", 1000]] : site ? desk : [["cpu", 100], ...desk];
  const size = random.int(1, 3);
  const anyBundle = () => random.pick([null, random.int(0, size - 1)]);
  return {
    code: generator.code,
    request: { op: "group", bundles: Array(size).fill(demand), strategy: random.pick(STRATEGIES), detached },
    tasks: Array.from({ length: random.int(1, 3) }, () => ({ bundle: anyBundle(), millis: random.pick([2, 80, 400]) })),
    actorIn: random.chance(0.4) ? anyBundle() : undefined,
    end: random.pick(["remove", "remove early", "release", "release early", "drop"]),
  };
}

function* reserve({ request }, frame) {
  const { client } = frame;
  const { world } = client;
  const name = request.detached ? DETACHED_GROUP : null;
  const id = yield* tolerate(frame, name ? ["REJECTED"] : [], client.ask({ ...request, name }));
  if (!id) return undefined;
  const isFeasible = request.strategy !== "strict-spread" || request.bundles.length <= world.nodeCount;
  const delivery = yield* client.watch(client.own(id), true, isFeasible ? null : 200);
  // A dead node that is not given up yet may have made room for one that the live nodes cannot take.
  if (isFeasible && delivery?.kind === "list") return id;
  world.count("groups given up");
  yield* client.ask({ op: "ungroup", id });
  client.release(id);
}

/** If it has a CPU to lend, it waits for a child that needs the same. */
function* work(frame, spec, millis, isParent) {
  yield frame.client.timer(millis);
  frame.client.world.count("tasks run in a bundle");
  if (!isParent) return DONE;
  const child = start(frame, spec, (inner) => work(inner, spec, 2, false));
  yield* collectAll(frame, ["CANCELLED", "REJECTED"], [child]);
  return DONE;
}

function* runGroup(operation, frame) {
  const { code, request, tasks, actorIn, end } = operation;
  const { client } = frame;
  const id = yield* reserve(operation, frame);
  if (!id) return;
  client.world.count(`groups: ${request.strategy}`);
  const [[resource, amount]] = request.bundles[0];
  const inBundle = (bundle) => ({ demand: [[resource, amount / 2]], group: { id, bundle } });
  const ids = tasks.map(({ bundle, millis }) => {
    const spec = specOf(code, inBundle(bundle));
    return start(frame, spec, (inner) => work(inner, spec, millis, resource === "cpu"), { refs: [id] });
  });
  if (actorIn !== undefined) {
    const actor = createActor(frame, code, inBundle(actorIn));
    ids.push(...(yield* callActor(frame, code, actor, [{ millis: 5 }, { millis: 80 }], true)));
    client.release(actor);
  }
  if (end === "release early") client.release(id);
  if (end === "remove early") {
    yield client.timer(client.world.random.pick([0, 30]));
    yield* client.ask({ op: "ungroup", id });
    client.world.count("groups removed in use");
  }
  yield* collectAll(frame, end === "remove early" ? ["CANCELLED", "ACTOR_DIED"] : [], ids);
  if (end === "remove") yield* client.ask({ op: "ungroup", id });
  if (end === "drop") client.drop(id);
  else if (end !== "release early") client.release(id);
}

export const GROUP_OPERATIONS = { group: { weight: 2, generate: generateGroup, run: runGroup } };
