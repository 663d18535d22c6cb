import { expect, test } from "vitest";
import { scenario } from "../support/scenario.js";
import { bornActor, callActor } from "../support/handles.js";

/** Has an actor's executor say that each of these calls only waits for those objects. */
function waits(sim, actor, calls, isFull = true) {
  sim.report(actor, "waits", {
    isFull,
    calls: calls.map(([call, ...awaited]) => ({ id: sim.attempt(call).attempt, awaited })),
  });
}

function twoActors() {
  const sim = scenario();
  const [a, b] = ["A", "B"].map(() => bornActor(sim));
  const call = (actor, name) => callActor(sim.driver, actor, { name });
  const [ask, answer, back] = [call(a, "A.ask"), call(b, "B.answer"), call(a, "A.name")];
  return { sim, a, b, ask, answer, back };
}

test("a cycle fails the call that has not begun, once all of it is known", () => {
  const { sim, a, b, ask, answer, back } = twoActors();
  waits(sim, a, [[ask, answer]]);
  expect(sim.get(back)).toBeUndefined();
  waits(sim, b, [[answer, back]]);
  expect(sim.get(back)).toMatchObject({
    code: "REJECTED",
    message: expect.stringContaining(
      'deadlock: "B.answer" waits for "A.name", which waits for "A.ask", which waits for "B.answer"',
    ),
  });
  expect([sim.get(ask), sim.get(answer)]).toEqual([undefined, undefined]);
});

test("an actor with a free turn closes no cycle", () => {
  const { sim, a, b, ask, answer, back } = twoActors();
  waits(sim, a, [[ask, answer]], false);
  waits(sim, b, [[answer, back]]);
  expect(sim.get(back)).toBeUndefined();
});

test("a call that also waits for something that can end may be racing the two", () => {
  const { sim, a, b, ask, answer, back } = twoActors();
  const other = sim.submit();
  waits(sim, a, [[ask, answer, other]]);
  waits(sim, b, [[answer, back]]);
  expect(sim.get(back)).toBeUndefined();
  sim.finish(other);
  waits(sim, b, [[answer, back]]);
  expect(sim.get(back)).toMatchObject({ code: "REJECTED" });
});

test.each([
  ["an old report", (sim) => sim.pass(4000)],
  ["a report from before a takeover", (sim) => sim.reload()],
])("%s does not count, and the next one does", (_, forget) => {
  const { sim, a, b, ask, answer, back } = twoActors();
  waits(sim, a, [[ask, answer]]);
  forget(sim);
  waits(sim, b, [[answer, back]]);
  expect(sim.get(back)).toBeUndefined();
  waits(sim, a, [[ask, answer]]);
  expect(sim.get(back)).toMatchObject({ code: "REJECTED" });
});
