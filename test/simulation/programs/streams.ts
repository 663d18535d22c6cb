// Starts a stream, and reads all of it, some of it or none.
import assert from "node:assert/strict";
import { Fault } from "./fault.js";
import { affords, DONE, specOf, start, tolerate } from "./scripts.js";

export function streamOf(random, mayCrash) {
  const length = random.int(0, 7);
  return {
    length,
    window: random.pick([1, 2, 4]),
    large: random.int(0, 12),
    crashAt: mayCrash && random.chance(0.4) ? random.int(0, length) : null,
    // A retry may yield other items, or fewer.
    change: mayCrash ? random.pick([null, null, "items", "length"]) : null,
    reader: random.pick(["here", "here", "here", "task", "nobody"]),
    leaveAt: random.chance(0.3) ? random.int(1, 3) : Infinity,
  };
}

function* produce({ length: full, large, crashAt, change }, { client }) {
  const { number } = client.assignment;
  const length = change === "length" && number > 1 ? full >> 1 : full;
  const version = change === "items" ? number : 1;
  client.begin?.(null, 0);
  for (let position = 0; position <= length; position++) {
    yield client.timer(client.world.random.pick([0, 0, 10]));
    if (position === crashAt && number === 1) throw new Fault({ id: 0, fault: { kind: "crash" } });
    if (position < length)
      yield* client.emit({ text: `${position} of ${version}`, refs: [], by: client.id }, position === large);
  }
  client.endItems();
  return DONE;
}

function* consume({ length, window, leaveAt, change }, { client }, id) {
  const { world } = client;
  const lengths = change === "length" ? [length, length >> 1] : [length];
  let from = 0;
  let first;
  while (from < leaveAt) {
    const items = yield* client.ask({ op: "next", id, from });
    if (!items) return assert.ok(lengths.includes(from), "A stream has ended before its last item.");
    assert.ok(items.length <= window, "A stream is too far ahead of its reader.");
    for (const [item] of items) client.own(item);
    for (const [item, content] of items) {
      const { text } = yield* content ? client.read(content) : client.get(item);
      const [position, version] = text.split(" of ");
      assert.equal(Number(position), from++, "A stream's item is out of place.");
      assert.equal(version, (first ??= version), "A stream has spliced two attempts.");
      client.release(item);
      world.count("items read");
    }
    yield client.timer(world.random.pick([0, 0, 40]));
  }
  world.count("streams left early");
  client.send({ type: "cancel", ids: [id], force: false });
}

/** `spec` is that of its task, or of an actor's method. */
export function* readStream(frame, code, stream, planned, spec) {
  const { client } = frame;
  const id = start(frame, { ...spec, window: stream.window }, (inner) => produce(stream, inner));
  if (spec.method) client.world.count("streams from actors");
  if (stream.reader === "nobody") return client.drop(id);
  if (stream.reader === "here") yield* tolerate(frame, planned, consume(stream, frame, id));
  else {
    function* reader(inner) {
      // A second attempt may find that the first has taken items.
      const isAgain = inner.client.assignment.number > 1;
      yield* tolerate(inner, isAgain ? [...planned, "REJECTED"] : planned, consume(stream, inner, inner.slots[0]));
      return DONE;
    }
    client.release(start(frame, specOf(code, { retries: 0 }), reader, { refs: [id] }));
  }
  client.release(id);
}

export const STREAM_OPERATIONS = {
  stream: {
    weight: 2,
    generate: (scope) =>
      affords(scope) && {
        code: scope.generator.code,
        stream: streamOf(scope.random, true),
        options: { demand: [["cpu", 1000]], concurrency: scope.random.pick([undefined, undefined, 2]) },
      },
    run: ({ code, stream, options }, frame) =>
      readStream(frame, code, stream, stream.change ? ["REJECTED"] : [], specOf(code, options)),
  },
};
