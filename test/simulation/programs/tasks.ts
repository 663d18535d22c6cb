// Operations that start and cancel tasks.
import { outputId } from "../../../src/protocol/ids.js";
import { encode } from "../model/client.js";
import { withKey } from "./keys.js";

/** `count` short tasks, each on the one before. */
function generateChain(scope, count) {
  const calls = [];
  while (calls.length < count && scope.generator.budget > 0) {
    calls.push({
      inputs: scope.live.slice(-1).slice(0, calls.length),
      refs: [],
      site: scope.generator.site(scope, 0, true),
    });
    scope.grow(1);
  }
  return calls.length > 0 && { calls };
}

function generateCalls(scope, count, isPlain) {
  const { generator, random } = scope;
  if (generator.budget <= 0) return undefined;
  const calls = Array.from({ length: count }, () => {
    const refs = isPlain ? [] : scope.slots(random.pick([0, 2]));
    const inputs = scope.slots(isPlain ? 1 : 3);
    return { inputs, refs, largeArgs: random.chance(0.05), site: generator.site(scope, refs.length, isPlain) };
  });
  for (const { site } of calls) scope.grow(site.results.length);
  return { calls };
}

function evaluateCalls({ calls }, frame) {
  const at = (slots) => slots.map((slot) => frame.slots[slot]);
  for (const { site, inputs, refs } of calls) frame.slots.push(...frame.call(site, at(inputs), at(refs)));
}

function* runCalls({ calls }, { client, slots }) {
  const { world, sender } = client;
  for (const { site, inputs, refs, largeArgs } of calls) {
    yield* client.admit();
    const args = { site: site.id, refs: [], padding: "x".repeat(world.random.pick([0, 0, 200])) };
    const holder = largeArgs ? client.own(sender.mint()) : null;
    if (holder) yield* client.upload(holder, args);
    const plain = {
      id: sender.mint(),
      args: holder ? null : encode(args),
      inputs: [...inputs.map((slot) => slots[slot]), ...(holder ? [holder] : [])],
      refs: refs.map((slot) => slots[slot]),
    };
    const call = site.keyed ? withKey(client, site.spec, plain, `site ${site.id}`, args.padding || "bare") : plain;
    const isRepeated = site.keyed && world.random.chance(0.3);
    if (site.keyed) world.count("keyed calls");
    client.send({ type: "submit", spec: site.spec, calls: isRepeated ? [call, call] : [call] });
    if (holder) client.release(holder);
    slots.push(...site.results.map((_, index) => client.own(outputId(call.id, index))));
  }
}

export const TASK_OPERATIONS = {
  call: { weight: 12, generate: (scope) => generateCalls(scope, 1, false), evaluate: evaluateCalls, run: runCalls },

  /** Many short tasks, which queue behind each other. */
  fanOut: {
    weight: 2,
    generate: (scope) => generateCalls(scope, scope.random.int(3, 8), true),
    evaluate: evaluateCalls,
    *run(operation, frame) {
      const { client, slots } = frame;
      yield* runCalls(operation, frame);
      if (client.world.random.chance(0.5)) yield* client.waitForAll(slots.slice(-operation.calls.length));
    },
  },

  chain: { weight: 1, generate: (scope) => generateChain(scope, 4), evaluate: evaluateCalls, run: runCalls },

  cancel: {
    weight: 4,
    generate: (scope) =>
      scope.live.length > 0 &&
      scope.random.chance(2 * scope.generator.trouble) && { slot: scope.slot(), force: scope.random.chance(0.5) },
    evaluate({ slot }, { slots }) {
      for (const site of slots[slot].makers) site.isCancelled = true;
    },
    *run({ slot, force }, { client, slots }) {
      yield client.timer(client.world.random.pick([0, 10, 60]));
      client.send({ type: "cancel", ids: [slots[slot]], force });
    },
  },

  pause: {
    weight: 1,
    generate: ({ random }) => ({ millis: random.pick([5, 50, 500]) }),
    *run({ millis }, { client }) {
      yield client.timer(millis);
    },
  },
};
