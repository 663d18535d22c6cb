// Short tasks that call their like and wait for them, so that they step aside and go on in turns.
import assert from "node:assert/strict";
import { affords, specOf, start, tolerate } from "./scripts.js";

/** Gives the number of leaves below it, or "lost" if a fault has ended one of them. */
function descend(frame, code, depth) {
  return start(frame, specOf(code, { name: "descend", demand: [["cpu", 1000]] }), function* (inner) {
    const { client } = inner;
    const ids = depth > 0 ? [0, 1, 2].map(() => descend(inner, code, depth - 1)) : [];
    let leaves = depth > 0 ? 0 : 1;
    for (const id of ids) leaves += Number((yield* tolerate(inner, [], client.get(id)))?.text);
    // Now and then one turns out to be long, and keeps the others from their turn.
    yield client.timer(client.world.random.chance(0.1) ? 150 : 1);
    return [{ value: { text: Number.isNaN(leaves) ? "lost" : `${leaves}`, refs: [] } }];
  });
}

export const RECURSION_OPERATIONS = {
  recursion: {
    weight: 1,
    generate: (scope) => scope.depth === 0 && affords(scope) && { code: scope.generator.code },
    *run({ code }, frame) {
      const depths = [0, 1, 1, 1, 2];
      const first = descend(frame, code, depths.shift());
      yield* tolerate(frame, [], frame.client.get(first));
      const ids = depths.map((depth) => descend(frame, code, depth));
      for (const [index, id] of ids.entries()) {
        const { text = "lost" } = (yield* tolerate(frame, [], frame.client.get(id))) ?? {};
        assert.ok(text === "lost" || text === `${3 ** depths[index]}`, `A recursion counted ${text} leaves.`);
      }
      for (const id of [first, ...ids]) frame.client.release(id);
    },
  },
};
