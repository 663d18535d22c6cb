// Chains of pure steps, which come from the cache or stay on their nodes. Few are distinct, so jobs share them.
import assert from "node:assert/strict";
import { encode } from "../model/client.js";
import { digest } from "./meanings.js";
import { affords, specOf, tolerate } from "./scripts.js";

function stepOf(form) {
  return function* ({ client, read }) {
    const { world, order, assignment } = client;
    if (order.spec.durable === false && /\.e\d+-\w+$/.test(assignment.task)) world.count("lost results made again");
    yield client.timer(world.random.pick([1, 1, 80]));
    return [{ value: { text: digest(form, ...read), refs: [] }, large: form !== "small" }];
  };
}

function call({ client }, form, spec, inputs) {
  const { world, sender } = client;
  world.sites.set(form, { id: form, parent: null, script: stepOf(form) });
  const id = client.own(sender.mint());
  client.send({ type: "submit", spec, calls: [{ id, args: encode({ site: form }), inputs, refs: [] }] });
  for (const input of inputs) client.release(input);
  return id;
}

function* runPipeline({ code, forms, isCached, pause }, frame) {
  const { client } = frame;
  // Its entries end by themselves, and no number of lost attempts fails a step.
  const terms = {
    name: "step",
    retries: 1000,
    ...(isCached ? { cache: { ttl: 8000, version: null } } : { durable: false }),
  };
  for (let round = isCached ? 2 : 1; round > 0; round--) {
    const made = forms.reduce((inputs, form) => [call(frame, form, specOf(code, terms), inputs)], []);
    yield client.timer(pause);
    const id = call(frame, "small", specOf(code, { retries: 1000 }), made);
    const value = yield* tolerate(frame, [], client.get(id));
    const [wanted] = [...forms, "small"].reduce((read, form) => [digest(form, ...read)], []);
    assert.equal(value?.text ?? wanted, wanted, "A pipeline gave another value than its steps would.");
    client.release(id);
  }
}

export const PIPELINE_OPERATIONS = {
  pipeline: {
    weight: 2,
    generate(scope) {
      const { random, generator } = scope;
      const isCached = random.chance(0.5);
      const forms = [0, 1, 2].map(() => random.pick(isCached ? ["large", "small"] : ["large"]));
      return (
        !scope.site &&
        affords(scope) && {
          code: generator.code,
          forms,
          isCached,
          pause: random.pick(isCached ? [0, 100] : [2000, 8000]),
        }
      );
    },
    run: runPipeline,
  },
};
