// Outputs of `durable: false`, and fetching ahead.
import { expect, test } from "vitest";
import { scenario } from "../support/kernel.js";

const ordersOf = (node, type) => node.orders.filter((order) => order.type === type);

function withLocal() {
  const sim = scenario({ nodes: ["a", "b"] });
  const id = sim.submit({ durable: false });
  const home = sim.attempt(id).node;
  const value = { ...home.blob("1M"), isLocal: true };
  sim.finish(id, value);
  const secure = (of = id) => {
    sim.driver.send({ type: "request", request: 1, body: { op: "secure", id: of, isDeep: true } });
    const { response, error } = sim.driver.replies.at(-1);
    return error ?? response;
  };
  return { sim, id, home, other: Object.values(sim.nodes).find((node) => node !== home), key: value.blob.key, secure };
}

test("its home stores it when asked, also across a takeover and from inside another object", () => {
  const { sim, id, home, other, key, secure } = withLocal();
  expect(sim.get(id)).toMatchObject({ isLocal: true });
  sim.reload();
  expect(secure(sim.driver.put("outer", [id]))).toBe(false);
  other.send({ type: "secure", id, key });
  expect([ordersOf(home, "store").length, ordersOf(other, "secured")]).toEqual([2, []]);

  home.send({ type: "stored", id, key, isLost: false });
  sim.kill(home);
  other.send({ type: "secure", id, key });
  expect([secure(), ordersOf(other, "secured")]).toEqual([true, [{ type: "secured", key, error: null }]]);
  expect(sim.get(id).isLocal).toBeUndefined();
});

test("it is lost with its home, by name", () => {
  const { sim, id, home, other, key, secure } = withLocal();
  sim.kill(home);
  sim.reload();
  other.send({ type: "secure", id, key });
  const lost = { code: "OBJECT_LOST", message: expect.stringContaining("durable: false, its node has died") };
  expect([secure(), sim.driver.inspect(id).error, ordersOf(other, "secured")[0].error]).toEqual([lost, lost, lost]);
});

test("freeing it deletes nothing from the store, unless it was on its way there", () => {
  const { sim, id, home, key } = withLocal();
  sim.driver.release(id);
  expect([sim.trash, ordersOf(home, "drop")]).toEqual([[], [{ type: "drop", keys: [key] }]]);
  home.send({ type: "stored", id, key, isLost: false });
  expect(sim.trash).toEqual([key]);
});

test("each busy node fetches the input of another waiting task, and then gets that task", () => {
  const sim = scenario({ nodes: ["a", "b"] });
  const first = sim.driver.submitMany(2);
  const inputs = Array.from({ length: 4 }, () => sim.object("10M"));
  const tasks = inputs.map((input) => sim.submit({ inputs: [input] }));
  for (const task of first) sim.finish(task);
  for (const task of sim.placed(tasks)) sim.finish(task);
  const fetched = Object.values(sim.nodes).map((node) =>
    ordersOf(node, "prefetch").map(({ contents }) => contents[0].id),
  );
  const running = Object.values(sim.nodes).map(({ attempts }) =>
    [...attempts.values()].map((each) => each.inputs[0].id),
  );
  expect(fetched).toEqual(running);
  expect(new Set(fetched.flat()).size).toBe(2);
});
