import { expect, test, vi } from "vitest";
import { reportDemand } from "../../../src/http/inspect/demand.js";
import { Samples } from "../../../src/http/metrics/families.js";
import { addFigures } from "../../../src/http/metrics/figures.js";
import { LabelValues } from "../../../src/http/metrics/label-values.js";
import { mergeStatus } from "../../../src/protocol/status.js";
import { newMeters } from "../../../src/state/meters.js";

const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const wanting = (resources, count = 1) => ({ resources, labels: {}, count });
const node = (resources, has = {}) => ({
  state: "alive",
  idleFor: null,
  resources,
  slots: 0,
  actors: 0,
  lent: 0,
  ...has,
});

async function linesOf(values, demand, queues = []) {
  const samples = new Samples();
  const figures = {
    status: { ...mergeStatus([]), queues },
    meters: newMeters(),
    demand: { unmet: [], groups: [], minimum: [], nodes: [], ...demand },
  };
  addFigures(samples, figures, values);
  return (await samples.toRegistry().metrics()).split("\n");
}

test("what is wanted is the larger of the minimum, and the use with unmet tasks and groups", async () => {
  const lines = await linesOf(new LabelValues(), {
    nodes: [node({ cpu: { total: 4, used: 3 } })],
    unmet: [wanting({ cpu: 0.1 }, 30)],
    groups: [{ bundles: [{ cpu: 2 }, { cpu: 2, gpu: 1 }] }],
    minimum: [wanting({ cpu: 1, gpu: 1 }, 2), wanting({ cpu: 1, gpu: 3 })],
  });
  expect(lines).toEqual(
    expect.arrayContaining([
      'heddle_demand_unmet{resource="cpu"} 7',
      'heddle_demand_minimum{resource="gpu"} 5',
      'heddle_demand_wanted{resource="cpu"} 10',
      'heddle_demand_wanted{resource="gpu"} 5',
      'heddle_demand_wanted{resource="memory"} 0',
    ]),
  );
});

const FREE = { cpu: { total: 4, used: 0 } };

test.each([
  ["a waiting task without a CPU", { unmet: [wanting({})] }],
  ["a waiting actor", { unmet: [{ ...wanting({}), isActor: true }] }],
  ["a minimum without a CPU", { minimum: [wanting({})] }],
  ["a running task without a CPU", { nodes: [node(FREE, { slots: 1 })] }],
  ["a living actor", { nodes: [node(FREE, { actors: 1 })] }],
  ["a task that has lent its CPU", { nodes: [node(FREE, { lent: 1 })] }],
])("%s wants a node, in the metrics as in the API", async (_, demand) => {
  const { cpu } = reportDemand({ unmet: [], groups: [], minimum: [], nodes: [], ...demand }, null).wanted;
  expect(cpu).toBeGreaterThan(0);
  expect(await linesOf(new LabelValues(), demand)).toContain(`heddle_demand_wanted{resource="cpu"} ${cpu}`);
});

test("ever new resources, shapes and queues make no new series, and do not crowd out a node's resource", async ({
  onTestFinished,
}) => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const values = new LabelValues();
  const seriesOf = async (round) => {
    const unmet = many(200, (each) => wanting({ cpu: round * 1000 + each, [`r${round}-${each}`]: 1 }));
    const queues = many(300, (each) => ({
      path: `root.q${round}-${each}`,
      state: "configured",
      guaranteed: {},
      max: {},
      used: {},
    }));
    const lines = await linesOf(values, { unmet }, queues);
    const counts = lines
      .filter((line) => line.startsWith("heddle_demand_unmet_shapes"))
      .map((line) => +line.split(" ")[1]);
    expect(counts.reduce((a, b) => a + b)).toBe(200);
    return lines.map((line) => line.split(" ")[0]);
  };
  const seen = new Set();
  for (let round = 0; round < 5; round++) for (const series of await seriesOf(round)) seen.add(series);
  expect(seen.size).toBeLessThan(400);
  expect((await seriesOf(5)).filter((series) => !seen.has(series))).toEqual([]);
  const gpus = { nodes: [node({ gpu: { total: 1, used: 1 } })], unmet: [wanting({ gpu: 1 })] };
  expect(await linesOf(values, gpus)).toContain('heddle_demand_wanted{resource="gpu"} 2');

  vi.advanceTimersByTime(3_700_000);
  expect(await linesOf(values, { unmet: [wanting({ tpu: 1 })] })).toContain('heddle_demand_unmet{resource="tpu"} 1');
});
