// One task for every matching target, owned by no driver.
import { checkKeys, expect } from "../protocol/checks.js";
import { parseKey } from "../protocol/submissions.js";
import type { Millis } from "../protocol/ids.js";
import { parsePath, parsePattern } from "../protocol/paths.js";
import { parsePolicy, parseSweepOptions } from "../protocol/sweeps.js";
import type { SweepAnswer, SweepOptions, SweepPolicy, SweepStatus } from "../protocol/sweeps.js";
import { show } from "../protocol/units.js";
import { pause } from "../support/time.js";
import { currentScope } from "./context.js";
import { deadline } from "./deadline.js";
import { notify } from "./report.js";
import { askToCall, checkRepeatable } from "./submissions.js";
import type { GetOptions } from "./objects/objects.js";
import { callableOf } from "./tasks/task.js";
import type { Task } from "./tasks/task-types.js";
import type { Arguments } from "./types.js";

const LONGEST_POLL: Millis = 500;

async function askAbout(name: string): Promise<SweepAnswer> {
  return (await currentScope("A sweep's status()").ask({ op: "sweepStatus", name })) as SweepAnswer;
}

/** A sweep of the tenant queue, by its name. The sweep goes on whether or not anybody has this. */
export class Sweep {
  /** @internal */
  constructor(readonly name: string) {}

  /** How far it is. */
  async status(): Promise<SweepStatus> {
    const status = await askAbout(this.name);
    delete status.stalled;
    return status;
  }

  /** Resolves once each of its present targets is done or has failed. A timeout does not stop the sweep. */
  async wait(options: GetOptions = {}): Promise<SweepStatus> {
    const { runtime } = currentScope("A sweep's wait()");
    checkKeys(options, ["timeout", "signal"], "a sweep's wait()");
    const [signal, stop] = deadline(options, `Waiting for sweep ${show(this.name)}`, "It goes on.");
    let told: string | undefined;
    const poll = async (): Promise<SweepStatus> => {
      for (let interval = 10; ; interval = Math.min(LONGEST_POLL, 2 * interval)) {
        signal?.throwIfAborted();
        const { stalled, ...status } = await askAbout(this.name);
        if (status.state === "ended") return status;
        if (stalled && stalled !== told) notify(`Sweep ${show(this.name)} is waiting: ${(told = stalled)}`);
        await pause(interval, signal);
      }
    };
    return runtime.waiting(poll().finally(stop));
  }

  /** Changes the options that are given. What is done stays done. */
  async change(options: Partial<SweepOptions>): Promise<void> {
    const { name } = this;
    await currentScope("A sweep's change()").ask({ op: "changeSweep", name, terms: parseSweepOptions(name, options) });
  }

  /** Starts no more runs. Those that have begun are orphans until it is resumed. */
  pause(): Promise<void> {
    return this.change({ paused: true });
  }

  /** Undoes `pause`. */
  resume(): Promise<void> {
    return this.change({ paused: false });
  }

  /** Forgets the failures on a target and those below it, or on all, which then run again at once. Gives how many targets had any. */
  async forgive(target?: string): Promise<number> {
    const path = target === undefined ? null : parsePath(target, "The target given to forgive()");
    return (await currentScope("A sweep's forgive()").ask({ op: "forgive", name: this.name, target: path })) as number;
  }

  /** Removes it with its record of what is done. Runs that have begun are orphans. False if it was gone already. */
  async delete(): Promise<boolean> {
    return (await currentScope("A sweep's delete()").ask({ op: "deleteSweep", name: this.name })) === true;
  }
}

type Rest<Params extends unknown[]> = Params extends [unknown?, ...infer Others] ? Others : [];
type WithArguments<Others extends unknown[]> = [] extends Others
  ? { args?: Arguments<Others> }
  : { args: Arguments<Others> };

/**
 * Runs a task once for each matching target, present or future, whether or not this program still runs. The task gets
 * the target's path, and then `args`. It replaces the tenant queue's sweep of that name; what is done stays done.
 */
export async function sweep<Params extends unknown[], R>(
  name: string,
  task: Task<Params, R> & ([string, ...Rest<Params>] extends [...Params, ...unknown[]] ? unknown : never),
  options: SweepOptions & NoInfer<WithArguments<Rest<Params>>>,
): Promise<Sweep> {
  const scope = currentScope("sweep()");
  parseKey(name, "The name of a sweep");
  const subject = `sweep ${show(name)}`;
  const isObject = typeof options === "object" && options !== null;
  const { args = [], ...rest } = expect<SweepOptions & { args?: unknown }>(
    options,
    isObject,
    `The options of ${subject}`,
    "an object",
  );
  const targets = parsePattern(rest.targets, `The option "targets" of ${subject}`);
  const terms = { ...parseSweepOptions(name, rest), targets };
  const callable = callableOf(task, `The task of ${subject}`);
  checkRepeatable(callable, "swept");
  await askToCall(scope, callable, args, (spec, call) => ({ op: "sweep", name, terms, spec, call }));
  return new Sweep(name);
}

/** The tenant queue's sweep of that name. It throws if there is none. */
export async function getSweep(name: string): Promise<Sweep> {
  const found = new Sweep(parseKey(name, "The name of a sweep"));
  await found.status();
  return found;
}

/** The partition's policy for which sweep goes next. Given one, it sets it first. Default `"round-robin"`. */
export async function sweepPolicy(policy?: SweepPolicy): Promise<SweepPolicy> {
  const scope = currentScope("sweepPolicy()");
  return (await scope.ask({
    op: "sweepPolicy",
    policy: policy === undefined ? null : parsePolicy(policy),
  })) as SweepPolicy;
}
