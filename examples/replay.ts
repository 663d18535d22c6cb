// Replays a recorded workflow: each task waits out its runtime, and each file is an object of its recorded size.
//
//   heddle run examples/replay.ts TRACE [--time-scale X] [--size-scale X] [--json]
//
// TRACE is in WfFormat 1.5. Without scales, it is shrunk to about ten seconds and a few hundred megabytes.
import { setTimeout as sleep } from "node:timers/promises";
import { all, context, get, main, put, release, status, task, UsageError, wait } from "heddle";
import type { Ref, TaskOptions } from "heddle";
import { readCommandLine } from "./lib/command-line.js";
import { counted, formatBytes, formatSeconds } from "./lib/format.js";
import { defaultScales, intermediateBytes, largestFile, lowerBound, scaledBytes } from "./lib/measures.js";
import { progressLine } from "./lib/progress.js";
import { readTrace, type Trace, type TraceFile, type TraceTask } from "./lib/trace.js";

const USAGE = "replay.ts TRACE [--time-scale X] [--size-scale X] [--json]";
const LARGEST_VALUE = 1.5 * 2 ** 30;

type Scales = { time: number; size: number };
type Plan = { id: string; millis: number; reads: number[]; writes: number[] };

/** Returns the name of its node, then each file that it writes. `_parents` is only there to be waited for. */
const step = task(
  "step",
  async ({ id, millis, reads, writes }: Plan, _parents: string[], ...inputs: Uint8Array[]) => {
    const sizes = inputs.map((input) => input.length);
    if (sizes.join() !== reads.join()) throw new Error(`${id} got files of [${sizes}] bytes instead of [${reads}].`);
    const { nodeName, signal } = context();
    await sleep(millis, undefined, { signal });
    return writes.length === 0 ? nodeName : [nodeName, ...writes.map((bytes) => new Uint8Array(bytes))];
  },
  { readonly: true },
);

/** Stores the files that no task writes, one at a time, so that the driver never holds them all. */
async function putInputs(trace: Trace, scales: Scales): Promise<Map<TraceFile, Ref<Uint8Array>>> {
  const files = new Map<TraceFile, Ref<Uint8Array>>();
  for (const file of trace.files.filter(({ writer }) => !writer)) {
    const ref = put(new Uint8Array(scaledBytes(file, scales.size)));
    await wait([ref]);
    files.set(file, ref);
  }
  return files;
}

/** Submits the whole graph without waiting. Gives, for each task, a ref to the name of the node that runs it. */
function submit(trace: Trace, scales: Scales, files: Map<TraceFile, Ref<Uint8Array>>): Map<TraceTask, Ref<string>> {
  const sizesOf = (some: TraceFile[]) => some.map((file) => scaledBytes(file, scales.size));
  const nodes = new Map<TraceTask, Ref<string>>();
  for (const each of trace.tasks) {
    const { id, seconds, parents, inputs, outputs } = each;
    // The number of returns comes from the trace, so the types cannot know it.
    const refs = step
      .options({ returns: 1 + outputs.length } as TaskOptions)
      .remote(
        { id, millis: seconds * scales.time * 1000, reads: sizesOf(inputs), writes: sizesOf(outputs) },
        all([...parents].map((parent) => nodes.get(parent)!)),
        ...inputs.map((file) => files.get(file)!),
      );
    const [node, ...written] = [refs].flat() as [Ref<string>, ...Ref<Uint8Array>[]];
    nodes.set(each, node);
    outputs.forEach((file, position) => files.set(file, written[position]!));
  }
  // From here on, a file lives only until its last reader is done.
  release([...files.values()]);
  return nodes;
}

async function replay(trace: Trace, scales: Scales) {
  const inputs = await putInputs(trace, scales);
  const showProgress = progressLine(`Replaying ${counted(trace.tasks.length, "task")}`, trace.tasks.length);
  const before = await status();
  const start = performance.now();

  const nodeOf = new Map<TraceTask, string>();
  await Promise.all(
    [...submit(trace, scales, inputs)].map(async ([each, node]) => {
      nodeOf.set(each, await get(node));
      showProgress(nodeOf.size);
    }),
  );

  return {
    makespan: (performance.now() - start) / 1000,
    movedBytes: (await status()).transfers.bytes - before.transfers.bytes,
    intermediateBytes: intermediateBytes(trace, nodeOf, scales.size),
  };
}

main(async () => {
  const line = readCommandLine(USAGE, ["time-scale", "size-scale"], ["json"]);
  if (line.argument === undefined) throw line.misuse("Name a trace to replay");
  const [time, size] = [line.number("time-scale"), line.number("size-scale")];
  const trace = readTrace(line.argument);

  const { nodes } = await status();
  const cpus = nodes.reduce((sum, node) => sum + Math.floor(node.resources.cpu?.total ?? 0), 0);
  if (cpus === 0) throw new UsageError(`No node has a whole CPU: start one with "heddle node".`);
  const defaults = defaultScales(trace, cpus);
  const scales = { time: time ?? defaults.time, size: size ?? defaults.size };
  const largest = largestFile(trace) * scales.size;
  if (largest >= LARGEST_VALUE) {
    throw new UsageError(`A file of ${formatBytes(largest)} is past a value's limit of 1.5 GiB: lower --size-scale.`);
  }

  const say = line.has("json") ? () => {} : console.log;
  say(`Workflow     ${counted(trace.tasks.length, "task")}, ${counted(trace.files.length, "file")}`);
  say(`Cluster      ${counted(nodes.length, "node")}, ${counted(cpus, "CPU")}`);
  say(`Scales       --time-scale ${scales.time} --size-scale ${scales.size}`);

  const result = { ...(await replay(trace, scales)), lowerBound: lowerBound(trace, cpus) * scales.time };
  say(`Makespan     ${formatSeconds(result.makespan)}`);
  say(`Lower bound  ${formatSeconds(result.lowerBound)}`);
  say(`Moved        ${formatBytes(result.movedBytes)}, ${formatBytes(result.intermediateBytes)} of intermediate files`);
  if (line.has("json")) console.log(JSON.stringify({ tasks: trace.tasks.length, cpus, scales, ...result }));
});
