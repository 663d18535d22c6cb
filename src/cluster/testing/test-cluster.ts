import { currentScope } from "../../client/context.js";
import { pinConnection } from "../../client/driver/connection.js";
import { use } from "../../client/middleware.js";
import { checkKeys, entriesOf, parseFlag, parseText } from "../../protocol/checks.js";
import { parseAmount, parseLabels } from "../../protocol/resources.js";
import { type Duration, parseCount, parseDuration, show } from "../../protocol/units.js";
import { InProcessExecutors } from "../../workers/executor/in-process.js";
import { AttemptFault } from "../../workers/failures.js";
import type { EmbeddedCluster } from "../embedded/cluster.js";
import { startEmbedded } from "../embedded/start.js";
import { TestClock } from "./clock.js";

/** The options of `testCluster`: what its one node offers. */
export interface TestClusterOptions {
  /** Default 16, whatever the machine has. */
  cpus?: number;
  /** Such as `{ gpu: 1 }`. */
  resources?: Record<string, number>;
  /** For tasks that require them. */
  labels?: Record<string, string>;
}

/** The options of a test cluster's `fail`. */
export interface FailOptions {
  /** How many of its next attempts fail. Default 1. */
  times?: number;
  /** What they throw. Without it they crash, which is retried by default. */
  error?: unknown;
  /** With true its function runs first, as if its node died before it could report. Default false. */
  after?: boolean;
}

/** A cluster in the test's own process. The SDK's functions use it until it is closed. */
export interface TestCluster extends AsyncDisposable {
  /** The time on its clock, which `Date.now()` does not follow. */
  now(): Date;
  /** Moves its clock on. All that is running or comes due meanwhile has ended, or waits, when this resolves. */
  advance(duration: Duration): Promise<void>;
  /** Has the next attempts at a task, a workflow or an actor's method fail. It takes the task or its name. */
  fail(task: { readonly name: string } | string, options?: FailOptions): void;
  /** Cancels what is unfinished, and forgets all. */
  close(): Promise<void>;
}

/** Gives what takes it back. */
function failAttempts(name: string, options: FailOptions): () => void {
  checkKeys(options, ["times", "error", "after"], "fail()");
  const { times = 1 } = options;
  let left = times === Infinity ? times : parseCount(times, `The option "times" of fail()`, 1);
  const after = parseFlag(options.after ?? false, `The option "after" of fail()`);
  const error = { code: "CRASHED", message: `Task ${show(name)} crashed, as its test had asked.` } as const;
  return use({
    async run({ task }, next) {
      if (task !== name || left-- <= 0) return next();
      if (after) await next();
      throw "error" in options ? options.error : new AttemptFault({ kind: "crash", error, names: [] });
    },
  });
}

export async function startTestCluster(options: TestClusterOptions): Promise<TestCluster> {
  checkKeys(options, ["cpus", "resources", "labels"], "testCluster()");
  const of = (option: string): string => `The option "${option}" of testCluster()`;
  const clock = new TestClock();
  const executors = new InProcessExecutors(clock.now);
  const labels = parseLabels(options.labels ?? {}, of("labels"));
  const resources = entriesOf(options.resources ?? {}, of("resources")).map(([name, amount]): [string, number] => [
    name,
    parseAmount(name, amount, of("resources")),
  ]);
  let cluster!: EmbeddedCluster;
  const disconnect = await pinConnection("testCluster()", async ({ partition }) => {
    const { cpus = 16 } = options;
    return (cluster = await startEmbedded(partition, { cpus, persist: false }, { executors, resources, labels }));
  });
  const scope = currentScope("testCluster()");
  const failures: (() => void)[] = [];
  const close = async (): Promise<void> => {
    for (const takeBack of failures.splice(0)) takeBack();
    await disconnect();
  };
  return {
    now: () => new Date(clock.now()),
    async advance(duration) {
      const millis = parseDuration(duration, "The duration given to advance()");
      // All that the test has said is handled by then.
      await scope.inspect([]);
      await clock.advance(millis, cluster, executors);
    },
    fail(task, given = {}) {
      const name = parseText(typeof task === "string" ? task : task?.name, "The name of the task given to fail()");
      failures.push(failAttempts(name, given));
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
