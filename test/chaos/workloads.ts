// What drivers do while things break. A workload gives pairs of a result and what it must be: add one to WORKLOADS.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  actor,
  ActorDiedError,
  all,
  batch,
  ConnectionError,
  context,
  follow,
  get,
  group,
  kv,
  program,
  put,
  receive,
  release,
  send,
  sleep as rest,
  step,
  task,
  workflow,
} from "heddle";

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
const deal = task("deal", (from) => [0, 1, 2].map((to) => bytesOf(from + to).slice(0, 15_000)), {
  ...STUBBORN,
  returns: 3,
});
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

const count = task(
  "count",
  async function* (upTo) {
    for (let number = 0; number < upTo; number++) yield number % 50 === 0 ? bytesOf(number) : number;
  },
  { ...STUBBORN, ahead: 40 },
);
const nap = task("nap", (number) => sleep(50, number), { ...STUBBORN, concurrency: 20 });
const Log = actor(
  "log",
  class {
    entries = [];
    async append(number) {
      await sleep(5);
      return (this.entries = [...this.entries, number]);
    }
    snapshot() {
      return this.entries;
    }
    restore(entries) {
      this.entries = entries;
    }
  },
  { restarts: Infinity },
);

const echo = task("echo", (value) => value, STUBBORN);
/** A replay that ran its first step again would have another receipt than its task was given. */
const order = workflow(
  "order",
  async (number) => {
    const [receipt, squared] = await Promise.all([step("charge", () => randomUUID()), get(square.remote(number))]);
    const echoed = await get(echo.remote(receipt));
    await rest(number % 2 === 0 ? 10 : 1200);
    const words = [await receive("word"), await receive("word")];
    return [squared, echoed === receipt, words];
  },
  STUBBORN,
);

const span = task("span", async () => [Date.now(), await sleep(10).then(Date.now)], STUBBORN);
const halve = batch("halve", (numbers) => numbers.map((number) => number / 2), { ...STUBBORN, size: 8 });
const narrate = task(
  "narrate",
  async (upTo) => {
    for (let number = 0; number < upTo; number++) context().emit(await sleep(5, number));
  },
  STUBBORN,
);

/** The result of an actor's call; undefined if the actor died under it, which a fault may cause. */
function unlessDied(ref) {
  return get(ref).catch((error) => {
    if (!(error instanceof ActorDiedError)) throw error;
  });
}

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
      [await get(fib.remote(8)), 21],
      [numberOf(await get(inner)), number],
    ];
  },

  async shuffle(below) {
    const firsts = [below(1000), below(1000)];
    const dealt = firsts.map((from) => deal.remote(from));
    const refs = [0, 1, 2].map((to) => vertex.remote({ millis: 0 }, ...dealt.map((pieces) => pieces[to])));
    const results = await get(refs);
    release([...refs, ...dealt.flat()]);
    return results.map((result, to) => [result, mix(firsts.map((from) => from + to))]);
  },

  async actors() {
    using log = Log.create();
    const results = await Promise.all(Array.from({ length: 40 }, (_, number) => unlessDied(log.append.remote(number))));
    // The state has exactly the calls that gave a result, in order.
    const answered = results.flatMap((result, number) => (result ? [number] : []));
    return answered.map((number, at) => [results[number], answered.slice(0, at + 1)]);
  },

  async pools() {
    using pool = Log.pool({ size: 2 });
    const results = await Promise.all(
      Array.from({ length: 20 }, (_, number) => unlessDied(pool.append.remote(number))),
    );
    return results.flatMap((result, number) => (result ? [[result.indexOf(number), result.length - 1]] : []));
  },

  async streams() {
    const pairs = [];
    for await (using ref of count.remote(120)) pairs.push([numberOf(await get(ref)), pairs.length]);
    return [...pairs, [pairs.length, 120]];
  },

  async groups() {
    await using reserved = await group([{ cpu: 0.5 }, { cpu: 0.5 }], { strategy: "spread" });
    const inside = nap.options({ group: reserved, cpu: 0.5 });
    const results = await get(Array.from({ length: 60 }, (_, number) => inside.remote(number)));
    return results.map((result, number) => [result, number]);
  },

  async store(below) {
    const [key, number] = [randomUUID(), below(1000)];
    const won = await Promise.all([number, -1].map((value) => kv.set(key, value, { ifAbsent: true })));
    return [
      [won, [true, false]],
      [await kv.get(key), number],
      [await kv.delete(key), true],
    ];
  },

  async workflows(below) {
    const numbers = Array.from({ length: 10 }, () => below(1000));
    const refs = numbers.map((number) => order.remote(number));
    for (const word of ["one", "one", "two"])
      await Promise.all(refs.map((ref) => send(ref, "word", word, { id: word })));
    return (await get(refs)).map((result, at) => [result, [numbers[at] ** 2, true, ["one", "two"]]]);
  },

  /** Equal pipelines come from the cache. The steps of the other stay on their nodes, and die with them. */
  async pipelines(below) {
    const first = below(5);
    const through = (options) => {
      const last = [0, 1, 2].reduce((input) => {
        const output = vertex.options(options).remote({ large: true, millis: 0 }, input);
        release(input);
        return output;
      }, put(first));
      return sleep(200).then(() => get(vertex.remote({ millis: 0 }, last)).finally(() => release(last)));
    };
    const wanted = [0, 1, 2, 3].reduce((number) => mix([number]), first);
    return (await Promise.all([through({ cache: { ttl: "3s" } }), through({ durable: false })])).map((result) => [
      result,
      wanted,
    ]);
  },

  async flow(below) {
    const [key, numbers] = [randomUUID(), Array.from({ length: 30 }, () => below(1000))];
    const [inTurn, soon] = [span.options({ serial: key }), echo.options({ debounce: { key, wait: "200ms" } })];
    const [spans, debounced, halves] = await Promise.all(
      [() => inTurn.remote(), (number) => soon.remote(number), (number) => halve.remote(number)].map((call) =>
        get(numbers.map(call)),
      ),
    );
    const times = spans.flat();
    return [
      [times, times.toSorted((a, b) => a - b)],
      [debounced, numbers.map(() => numbers.at(-1))],
      [halves, numbers.map((number) => number / 2)],
    ];
  },

  async emits() {
    const values = [];
    using ref = narrate.remote(20);
    for await (const { value, restarted } of follow(ref)) values.splice(restarted ? 0 : Infinity, Infinity, value);
    return [[values, Array.from({ length: 20 }, (_, number) => number)]];
  },

  async programs(below) {
    const size = below(2 * LARGE);
    const { stdout } = program({ argv: ["wc", "-c"], stdin: Buffer.alloc(size) }, STUBBORN);
    return [[Number(await get(stdout)), size]];
  },

  async submissions(below) {
    const [key, number] = [randomUUID(), below(1000)];
    // Faults in a row may outlast its patience, and its key makes it safe to repeat.
    const submit = () =>
      square.submit([number], { key, ttl: "5s" }).catch((error) => {
        if (error instanceof ConnectionError && /had no answer/.test(error.message)) return submit();
        throw error;
      });
    return [[await get(await submit()), number * number]];
  },

  async keys() {
    const key = randomUUID();
    const results = await get(Array.from({ length: 3 }, () => drawUnder.remote(key)));
    const drawn = await get(draw.options({ key }).remote());
    return results.map((result) => [result, drawn]);
  },
};
