import { expect, test } from "vitest";
import { inline, scenario } from "../support/scenario.js";

const local = (sim, task, crc32 = 1) => {
  const { blob, ...value } = sim.attempt(task).node.blob("1Mi");
  return { ...value, blob: { ...blob, crc32 }, isLocal: true };
};
const running = (sim) => [...sim.tables.attempts.values()].map(({ task }) => task);

/** Steps that each read the one before, of which the driver holds only the last. Their node then dies. */
function lostChain(names) {
  const sim = scenario();
  let last = sim.driver.put("source");
  for (const name of names) {
    const next = sim.submit({ name, durable: false, inputs: [last] });
    sim.finish(next, local(sim, next));
    sim.driver.release(last);
    last = next;
  }
  sim.kill(sim.nodes.a);
  sim.node("b");
  return { sim, last };
}

/** Finishes whatever runs until `reader` does, and gives their names. */
function remake(sim, reader, crc32 = 1) {
  const names = [];
  for (let [task] = running(sim); task.id !== reader; [task] = running(sim)) {
    names.push(task.spec.task.name);
    sim.reload();
    sim.finish(task.id, local(sim, task.id, crc32));
  }
  return names;
}

function askFor(sim, reader) {
  const [{ id, blob }] = sim.attempt(reader).inputs;
  sim.nodes.b.send({ type: "secure", id, key: blob.key });
  return sim.nodes.b.orders.at(-1);
}

test("a chain keeps only its last bytes, and is made again from its start when those are wanted", () => {
  const { sim, last } = lostChain(["one", "two", "three"]);
  expect([sim.tables.objects.size, running(sim), sim.driver.inspect(last).state]).toEqual([2, [], "done"]);
  const reader = sim.submit({ inputs: [last] });
  expect(remake(sim, reader)).toEqual(["one", "two", "three"]);
  expect(askFor(sim, reader).type).toBe("store");
  sim.finish(reader, inline());
  sim.driver.release(last, reader);
  expect([sim.tables.objects.size, sim.tables.lineages.size]).toEqual([0, 0]);
});

test("other bytes do for a result that nobody has read, and not for one that was made of another", () => {
  for (const [names, error] of [
    [["one"], undefined],
    [["one", "two"], "OBJECT_LOST"],
  ]) {
    const { sim, last } = lostChain(names);
    const reader = sim.submit({ inputs: [last] });
    remake(sim, reader, 2);
    expect(askFor(sim, reader).error?.code).toBe(error);
  }
});

test("other bytes do not do for a result that has been read", () => {
  const sim = scenario();
  const made = sim.submit({ durable: false });
  sim.finish(made, local(sim, made));
  sim.finish(sim.submit({ inputs: [made] }));
  sim.kill(sim.nodes.a);
  sim.node("b");
  const reader = sim.submit({ inputs: [made] });
  remake(sim, reader, 2);
  expect([askFor(sim, reader).error.code, sim.driver.notices.at(-1)]).toEqual([
    "OBJECT_LOST",
    expect.stringContaining("other bytes"),
  ]);
});

test("a result that has reached S3 lets go of its inputs", () => {
  const sim = scenario();
  const input = sim.driver.put();
  const made = sim.submit({ durable: false, inputs: [input] });
  const value = local(sim, made);
  sim.finish(made, value);
  sim.driver.release(input);
  expect(sim.exists(input)).toBe(true);
  sim.nodes.a.send({ type: "stored", id: made, key: value.blob.key, isLost: false });
  expect(sim.exists(input)).toBe(false);
});
