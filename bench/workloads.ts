// The workloads. peer_workloads.py has those that Ray and Dask have the like of; keep the two alike.
import assert from "node:assert/strict";
import { actor, get, put, release, task, type ConnectOptions, type Ref } from "heddle";
import { medianMillis } from "./measuring.js";

const MIB = 1 << 20;

interface Workload {
  unit: "ms" | "tasks/s" | "MiB/s";
  /** How many tasks or calls one run has. */
  tasks: number;
  run(): Promise<number>;
  /** For a variant, the workload of Ray that it is compared with. */
  like?: string;
  /** Only the services have a choice of transport. */
  transport?: ConnectOptions["transport"];
}

export const identity = task("identity", (value: number) => value);
const add = task("add", (a: number, b: number) => a + b);
const edges = task("edges", (block: Uint8Array) => block[0]! + block.at(-1)!);
const ones = (mebibytes: number): Uint8Array => new Uint8Array(mebibytes * MIB).fill(1);
const makeBlock = task("make-block", ones);

/** Each counts the leaves of a binary tree: by waiting for its children, or by returning a ref to their sum. */
const descend = task("descend", async (depth: number): Promise<number> => {
  if (depth === 0) return 1;
  const [left, right] = await get([descend.remote(depth - 1), descend.remote(depth - 1)]);
  return left! + right!;
});
const unfold = task("unfold", (depth: number): number | Ref<number> =>
  depth === 0 ? 1 : add.remote(unfold.remote(depth - 1), unfold.remote(depth - 1)),
);

const pieces = (bytes: number, count: number): Uint8Array[] => times(count, () => new Uint8Array(bytes).fill(1));
const split = task("split", pieces);
const merge = task("merge", (...parts: Uint8Array[]) => parts.reduce((sum, part) => sum + part[0]! * part.length, 0));

const Counter = actor(
  "counter",
  class {
    count = 0;
    bump(): number {
      return ++this.count;
    }
  },
);

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, i) => make(i));

/** Times `submit` until the results are in, and checks their sum. */
async function rate(amount: number, expected: number, submit: () => Ref<number>[]): Promise<number> {
  const start = performance.now();
  const refs = submit();
  const sum = (await get(refs)).reduce((a, b) => a + b, 0);
  const seconds = (performance.now() - start) / 1000;
  assert.equal(sum, expected);
  release(refs);
  return amount / seconds;
}

export function fanout(tasks = 10_000): Promise<number> {
  return rate(tasks, (tasks * (tasks - 1)) / 2, () => times(tasks, (index) => identity.remote(index)));
}

function roundtrip(calls = 300): Promise<number> {
  return medianMillis(calls, async (call) => assert.equal(await get(identity.remote(call)), call));
}

async function callers(count = 100, calls = 50): Promise<number> {
  const start = performance.now();
  const caller = async (): Promise<void> => {
    for (let call = 0; call < calls; call++) assert.equal(await get(identity.remote(call)), call);
  };
  await Promise.all(times(count, caller));
  return (1000 * count * calls) / (performance.now() - start);
}

function recursion(depth = 7): Promise<number> {
  return rate(2 ** (depth + 1) - 1, 2 ** depth, () => [descend.remote(depth)]);
}

function recursionByRefs(depth = 10): Promise<number> {
  return rate(3 * 2 ** depth - 2, 2 ** depth, () => [unfold.remote(depth)]);
}

function chain(tasks = 1000): Promise<number> {
  return rate(tasks, tasks, () => {
    let last = add.remote(0, 1);
    for (let made = 1; made < tasks; made++) last = add.remote(last, 1);
    return [last];
  });
}

function tree(leaves = 2048): Promise<number> {
  const reduce = (level: Ref<number>[]): Ref<number>[] =>
    level.length === 1 ? level : reduce(times(level.length / 2, (i) => add.remote(level[2 * i]!, level[2 * i + 1]!)));
  return rate(2 * leaves - 1, leaves, () => reduce(times(leaves, () => identity.remote(1))));
}

async function actorCalls(calls = 5000): Promise<number> {
  using counter = Counter.create();
  await get(counter.bump.remote());
  return await rate(calls, (calls * (calls + 3)) / 2, () => times(calls, () => counter.bump.remote()));
}

function broadcast(readonly: boolean, readers = 200): Promise<number> {
  const reader = edges.options({ readonly });
  const block = ones(64);
  return rate(readers, 2 * readers, () => {
    using shared = put(block);
    return times(readers, () => reader.remote(shared));
  });
}

function pipeline(durable: boolean, blocks = 32, mebibytes = 16): Promise<number> {
  const maker = makeBlock.options({ durable });
  return rate(blocks * mebibytes, 2 * blocks, () =>
    times(blocks, () => {
      using block = maker.remote(mebibytes);
      return edges.remote(block);
    }),
  );
}

/** Each of `width` tasks makes a piece for each of as many others. */
export function shuffle(width = 300, bytes = 20_000): Promise<number> {
  const splitter = split.options({ returns: width } as never);
  return rate((width * width * bytes) / MIB, width * width * bytes, () => {
    const made = times(width, () => splitter.remote(bytes, width) as unknown as Ref<Uint8Array>[]);
    const merged = times(width, (index) => merge.remote(...made.map((refs) => refs[index]!)));
    release(made.flat());
    return merged;
  });
}

export const WORKLOADS: Record<string, Workload> = {
  fanout: { unit: "tasks/s", tasks: 10_000, run: fanout },
  roundtrip: { unit: "ms", tasks: 300, run: roundtrip },
  "roundtrip-direct": { unit: "ms", tasks: 300, run: roundtrip, like: "roundtrip", transport: "direct" },
  chain: { unit: "tasks/s", tasks: 1000, run: chain },
  tree: { unit: "tasks/s", tasks: 4095, run: tree },
  actor: { unit: "tasks/s", tasks: 5000, run: actorCalls },
  callers: { unit: "tasks/s", tasks: 5000, run: callers },
  recursion: { unit: "tasks/s", tasks: 255, run: recursion },
  "recursion-refs": { unit: "tasks/s", tasks: 3070, run: recursionByRefs },
  // By default each reader gets a private copy. Ray's readers share one, as those of a readonly task do.
  broadcast: { unit: "tasks/s", tasks: 200, run: () => broadcast(false) },
  "broadcast-readonly": { unit: "tasks/s", tasks: 200, run: () => broadcast(true), like: "broadcast" },
  pipeline: { unit: "MiB/s", tasks: 64, run: () => pipeline(true) },
  "pipeline-local": { unit: "MiB/s", tasks: 64, run: () => pipeline(false), like: "pipeline" },
  shuffle: { unit: "MiB/s", tasks: 600, run: shuffle },
};
