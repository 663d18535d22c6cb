import { expect, test } from "vitest";
import { inline, scenario } from "../support/scenario.js";
import { ask, bornActor, callActor, createActor, lendCpu } from "../support/handles.js";

test("an actor does not take a CPU that is only lent, though a task does", () => {
  const sim = scenario();
  const waiting = sim.submit();
  lendCpu(sim, waiting);
  const actor = createActor(sim.driver, { cpu: 1 });
  const task = sim.submit();
  expect(sim.placed([actor, task])).toEqual([task]);
  sim.finish(task);
  expect(sim.placed([actor])).toEqual([]);
  sim.finish(waiting);
  expect(sim.placed([actor])).toEqual([actor]);
});

test("a new life gets no call until the old one's are back, and then gets them in order", () => {
  const sim = scenario();
  const actor = bornActor(sim, { concurrency: 2 });
  const calls = [1, 2, 3].map(() => callActor(sim.driver, actor));
  sim.fail(actor, "crash");
  sim.pass(1);
  sim.report(actor, "born");
  const { attempt, node } = sim.attempt(actor);
  const sent = () => node.orders.flatMap((order) => (order.life === attempt ? order.assignments : []));
  sim.report(calls[1], "returned");
  sim.reload();
  sim.pass(1);
  expect(sent()).toEqual([]);
  sim.report(calls[0], "returned");
  expect(sent().map(({ task }) => task)).toEqual(calls.slice(0, 2));
});

test("an argument whose task crashed is the actor's error, and is not taken for the actor's own crash", () => {
  const sim = scenario();
  const input = sim.submit({ retries: 0 });
  const call = callActor(sim.driver, createActor(sim.driver, { inputs: [input] }));
  sim.fail(input, "crash");
  expect(sim.get(call)).toEqual({ code: "CRASHED", message: "After 1 attempt: boom" });
});

test.each([false, true])("a cycle that a detached actor kept past its job is freed (takeover: %s)", (reloads) => {
  const sim = scenario();
  const cycle = sim.submit({ key: "k" });
  sim.finish(cycle, inline("me", [cycle]));
  const actor = bornActor(sim, { name: "keeper", detached: true, refs: [cycle] });
  sim.driver.finish();
  expect(sim.exists(cycle)).toBe(true);
  if (reloads) sim.reload();
  ask(sim.job("other"), { op: "kill", id: actor });
  sim.fail(actor, "stopped");
  expect(sim.exists(cycle)).toBe(false);
});

test.each(["result", "item"])("a call's %s that names what a killed actor has made fails with the actor", (what) => {
  const sim = scenario();
  const actor = bornActor(sim);
  const call = callActor(sim.driver, actor, what === "item" ? { window: 2 } : {});
  const killer = sim.submit({ refs: [actor] });
  const [life, attempt, by] = [actor, call, killer].map((task) => sim.attempt(task).attempt);
  const id = sim.nodes.a.mint();
  const late = { kind: "alias", target: id };
  sim.nodes.a.send(
    { type: "request", by, request: 1, body: { op: "kill", id: actor } },
    { type: "put", by: life, id, value: inline() },
    what === "item"
      ? { type: "yield", by: attempt, position: 0, item: late }
      : { type: "finished", attempt, millis: 1, outputs: [late] },
  );
  const outcome = what === "item" ? ask(sim.driver, { op: "next", id: call, from: 0 }) : sim.get(call);
  expect(outcome).toMatchObject({ code: "ACTOR_DIED" });
});

test("calls that share a row are not sent again after a takeover, and fail with its node", () => {
  const sim = scenario();
  const actor = bornActor(sim, { retries: 1 });
  sim.finish(callActor(sim.driver, actor), inline(), 0.1);
  const calls = sim.driver.submitMany(5, { cpu: 0, retries: 0, method: { actor, name: "add" } });
  expect(sim.store.rows.get("attemptLists").size).toBe(1);
  sim.reload();
  sim.kill(sim.nodes.a);
  expect(calls.map((call) => sim.get(call).code)).toEqual(Array(5).fill("ACTOR_DIED"));
});
