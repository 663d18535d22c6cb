// What drivers do while things break. A workload gives pairs of a result and what it must be: add one to WORKLOADS.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { all, get, put, release, task } from "heddle";

const LARGE = 300_000;
/** However often a task is killed, it is owed a result. */
const STUBBORN = { retries: Infinity, backoff: { initial: 20, max: 200 } };

const mix = (numbers) => numbers.reduce((hash, number) => (hash * 31 + number + 1) % 1_000_003, 7);
const bytesOf = (number) => new Uint32Array(LARGE / 4).map((_, index) => number + index);
const numberOf = (value) =>
  typeof value === "number" ? value : value.every((word, index) => word === value[0] + index) ? value[0] : NaN;

const square = task("square", (number) => number * number, STUBBORN);
const total = task("total", (numbers) => numbers.reduce((sum, number) => sum + number), STUBBORN);
const vertex = task(
  "vertex",
  async ({ large, millis }, ...inputs) => {
    await sleep(millis);
    const number = mix(inputs.map(numberOf));
    return large ? bytesOf(number) : number;
  },
  STUBBORN,
);
const fib = task(
  "fib",
  async (n) => (n < 2 ? n : total.remote(await get([fib.remote(n - 1), fib.remote(n - 2)]))),
  STUBBORN,
);
const wrap = task("wrap", (number) => new Map([["inner", put(bytesOf(number))]]), STUBBORN);
const draw = task("draw", () => randomUUID(), STUBBORN);
const drawUnder = task(
  "drawUnder",
  async (key) => {
    const drawn = await get(draw.options({ key }).remote());
    await sleep(100);
    return drawn;
  },
  STUBBORN,
);

export const WORKLOADS = {
  async fanOut(below) {
    const numbers = Array.from({ length: 500 }, () => below(1000));
    const refs = numbers.map((number) => square.remote(number));
    const squares = numbers.map((number) => number * number);
    const results = await get([...refs, total.remote(all(refs))]);
    release(refs);
    return [...squares, squares.reduce((sum, number) => sum + number)].map((wanted, at) => [results[at], wanted]);
  },

  async graph(below) {
    const wanted = [below(1000), below(1000)];
    const refs = [put(wanted[0]), put(bytesOf(wanted[1]))];
    while (refs.length < 30) {
      const inputs = Array.from({ length: 1 + below(3) }, () => below(refs.length));
      refs.push(vertex.remote({ large: below(3) === 0, millis: below(40) }, ...inputs.map((at) => refs[at])));
      wanted.push(mix(inputs.map((at) => wanted[at])));
    }
    const results = await get(refs);
    release(refs);
    return results.map((result, at) => [numberOf(result), wanted[at]]);
  },

  async nested(below) {
    const number = below(1000);
    const outer = wrap.remote(number);
    const inner = (await get(outer)).get("inner");
    release(outer);
    return [
      [await get(fib.remote(5)), 5],
      [numberOf(await get(inner)), number],
    ];
  },

  async keys() {
    const key = randomUUID();
    const results = await get(Array.from({ length: 3 }, () => drawUnder.remote(key)));
    const drawn = await get(draw.options({ key }).remote());
    return results.map((result) => [result, drawn]);
  },
};
