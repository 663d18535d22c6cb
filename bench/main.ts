import { Argument, Command } from "commander";
import { printError } from "../src/client/report.js";
import { parseCount } from "../src/protocol/units.js";
import { compareSystems, NAMES } from "./compare.js";
import { FILE_MEASUREMENTS, measureFiles } from "./files.js";
import { compareAlgorithms } from "./locality.js";
import { compareMakespans } from "./makespan.js";
import { compareBrokers } from "./producers.js";
import { compareQueueCounts } from "./tenants.js";

const bench = new Command("npm run bench --").enablePositionalOptions();

bench
  .description("measure heddle, on the services and embedded, beside Ray, Dask and BullMQ")
  .argument("[names...]", `run only these: ${NAMES.join(", ")}`)
  .option("--rounds <n>", "take turns this many times, and give medians", (text) => parseCount(text, "--rounds", 1), 1)
  .option("--chart <file>", "also write an SVG of the speeds against Ray's")
  .option("--json", "print JSON")
  .action(compareSystems);

bench
  .command("locality")
  .description("replay traces under both scheduling algorithms, on three one-CPU nodes")
  .argument("<traces...>", "recorded workflows, in WfFormat 1.5")
  .option("--runs <n>", "take the median of this many", (text) => parseCount(text, "--runs", 1), 3)
  .option("--time-scale <x>", "multiplies runtimes (default: chosen from each trace)")
  .option("--size-scale <x>", "multiplies file sizes (default: chosen from each trace)")
  .option("--json", "print JSON")
  .action(compareAlgorithms);

bench
  .command("makespan")
  .description("replay traces on four one-CPU nodes, beside a list scheduler that knows every duration")
  .argument("<traces...>", "recorded workflows, in WfFormat 1.5")
  .action(compareMakespans);

bench
  .command("producers")
  .description("drain and answer a backlog of single-task messages, beside each bare broker")
  .option("--messages <n>", "the backlog's size", (text) => parseCount(text, "--messages", 1), 20_000)
  .option("--redis-replica", "give Redis a replica, for which acknowledgements then wait")
  .action(compareBrokers);

bench
  .command("scale")
  .description("long queues, wide tasks, efficiency, many partitions and nodes, and a 20-minute run")
  .argument("[names...]", "run only these")
  .action(async (names) => (await import("./scale/index.js")).measureScale(names));

bench
  .command("workflows")
  .description("steps and runs beside DBOS and Restate; or a run of 100,000 steps, and 100,000 sleeping runs")
  .addArgument(new Argument("[name]", "which of them").choices(["engines", "long", "sleepers"]).default("engines"))
  .action(async (name) => (await import("./workflows/index.js")).measureWorkflows(name));

bench
  .command("runs")
  .description("search by key among a thousand records of runs, and among a million")
  .action(async () => (await import("./runs.js")).measureRuns());

bench
  .command("pipelines")
  .description("1 GB of CSV beside plain Node.js and piscina; or memory at 10 GB, and cache hits beside empty tasks")
  .addArgument(new Argument("[name]", "which of them").choices(["times", "memory", "hits"]).default("times"))
  .action(async (name) => (await import("./pipelines/index.js")).measurePipelines(name));

bench.command("tenants").description("fanout under 1,000 tenant queues, beside one").action(compareQueueCounts);

bench
  .command("sweeps")
  .description("the cost of a completion under 20 sweeps, over 100,000 targets beside 10,000")
  .option("--whole", "run all two million to their end")
  .action(async (flags) => (await import("./sweeps.js")).compareFleets(flags));

bench
  .command("dashboard")
  .description("each list and page with a million tasks queued, and fanout with an open dashboard beside without")
  .option("--tasks <n>", "how many to queue", (text) => parseCount(text, "--tasks", 1), 1_000_000)
  .option("--rounds <n>", "take the median of this many", (text) => parseCount(text, "--rounds", 1), 5)
  .option("--seconds <n>", "the length of each turn of fanout", (text) => parseCount(text, "--seconds", 1), 10)
  .action(async (flags) => (await import("./dashboard.js")).measureDashboard(flags));

bench
  .command("files")
  .description("a program beside a bare spawn, a peer transfer beside a bare copy, and memory under a 5 GiB file")
  .addArgument(new Argument("[names...]", "run only these").choices(FILE_MEASUREMENTS))
  .action(measureFiles);

await bench.parseAsync().catch((error: unknown) => {
  printError(error);
  process.exitCode = 1;
});
