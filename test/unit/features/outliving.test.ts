import { describe, expect, test } from "vitest";
import { inline, scenario, specOf } from "../support/scenario.js";
import { ask, bornActor, callActor } from "../support/handles.js";

const roomy = () => scenario({ nodes: { a: { cpu: 8 } } });
const keep = (caller, ...refs) => ask(caller, { op: "keep", name: "n", id: caller.put("box", refs) });
const isStopped = (sim, task) => sim.ordersFor(task, "stop").length > 0;

const HOLDERS = {
  keep,
  submit(caller, ...refs) {
    const call = { id: caller.peer.mint(), args: Buffer.from(""), inputs: [caller.put("box", refs)], refs: [] };
    return ask(caller, { op: "submit", spec: specOf(), call, key: null, ttl: 0, retry: false });
  },
};
const DEPARTURES = {
  disconnects: (sim) => expect(sim.driver.finish({ cancel: true })).toBeDefined(),
  dies: (sim) => sim.kill(sim.driver.peer),
};

describe.each(Object.keys(HOLDERS))("what %s refers to", (holder) => {
  test.each(Object.keys(DEPARTURES))("goes on with its inputs and children when the driver %s", (departure) => {
    const sim = roomy();
    const [input, unrelated] = sim.driver.submitMany(2);
    const inner = sim.submit({ inputs: [input] });
    const child = sim.inside(input).submit();
    HOLDERS[holder](sim.driver, sim.driver.put("nested", [inner]));
    DEPARTURES[departure](sim);
    sim.reload();
    sim.pass(3000);
    expect([input, child, unrelated].map((task) => isStopped(sim, task))).toEqual([false, false, true]);
    sim.fail(unrelated, "stopped");
    sim.finish(child);
    sim.finish(input);
    const last = sim.inside(inner).submit();
    sim.finish(inner, inline("made", [last]));
    sim.pass(3000);
    sim.finish(last, inline("last"));
    const later = sim.job("later");
    expect([later.get(inner), later.get(last), sim.tables.jobs.has(sim.driver.jobId)]).toEqual(["made", "last", false]);
  });

  test("is not cancelled with the task that made it, but can be by itself", () => {
    const sim = roomy();
    const parent = sim.submit();
    const [inner, unrelated] = sim.inside(parent).submitMany(2);
    HOLDERS[holder](sim.inside(parent), inner);
    sim.driver.cancel(parent);
    expect([isStopped(sim, inner), isStopped(sim, unrelated)]).toEqual([false, true]);
    sim.driver.cancel(inner);
    expect(isStopped(sim, inner)).toBe(true);
  });
});

test("dropping the name ends the work that went on for it, and leaves nothing", () => {
  const sim = roomy();
  keep(sim.driver, sim.submit({ inputs: [sim.submit({ resources: { unheardOf: 1 } })] }));
  sim.driver.finish({ cancel: true });
  const later = sim.job("later");
  ask(later, { op: "drop", name: "n" });
  sim.pass(5000);
  expect([sim.tables.jobs.size, sim.tables.tasks.size, sim.tables.objects.size]).toEqual([1, 0, 0]);
});

test("an actor lives until the call that is kept has run, after those before it", () => {
  const sim = roomy();
  const actor = bornActor(sim);
  const calls = [1, 2].map(() => callActor(sim.driver, actor));
  keep(sim.driver, calls[1]);
  sim.driver.finish({ cancel: true });
  sim.pass(3000);
  expect([actor, calls[0]].map((task) => isStopped(sim, task))).toEqual([false, false]);
  for (const call of calls) sim.finish(call, inline("answer"));
  expect([sim.job("later").get(calls[1]), isStopped(sim, actor)]).toEqual(["answer", true]);
});

test("an upload behind a pending ref is waited for, since only its driver can end it", () => {
  const sim = roomy();
  const id = sim.driver.peer.mint();
  sim.driver.send({ type: "upload", id, refs: [] });
  const box = sim.driver.put("box", [sim.submit({ inputs: [id] })]);
  const isStored = () => ask(sim.driver, { op: "secure", id: box, isDeep: true });
  expect(isStored()).toBe(false);
  sim.driver.send({ type: "uploaded", id, blob: sim.driver.peer.blob("1M").blob });
  expect(isStored()).toBe(true);
});
