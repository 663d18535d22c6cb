// What a workflow is written with: `step`, `sleep` and `receive`.
import type { Arguments } from "../../protocol/arguments.js";
import { checkKeys, expect, parseText } from "../../protocol/checks.js";
import { TimeoutError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { parseTaskOptions, type TaskOptions, type TaskSpec } from "../../protocol/options.js";
import { parseDelay } from "../../protocol/call-terms.js";
import { type Duration, formatDuration, show } from "../../protocol/units.js";
import { namesAlong, waitAskedBy } from "../../protocol/values/thrown.js";
import { decodeValue } from "../../protocol/values/values.js";
import { after } from "../../support/time.js";
import { runningWorkflow } from "../context.js";
import { parseWait } from "../deadline.js";
import type { Cloned } from "../types.js";
import type { Operation, Run } from "./run.js";
import { currentRun, timeAfter } from "./calls.js";

export const LONGEST_NAME = 200;

/** The options of `step`, which mean what they do for a task. A crash counts against the workflow's own `retries`. */
export type StepOptions = Pick<TaskOptions, "retries" | "retryOn" | "backoff" | "timeout">;

/** What a step's function is given. */
export interface StepContext {
  /** The same in each attempt at this step, and for no other. Give it to a service as an idempotency key. */
  readonly key: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborts at its timeout, when its workflow is cancelled, and when it has ended. */
  readonly signal: AbortSignal;
}

/** The options of `receive`. */
export interface ReceiveOptions {
  /** Throws `TimeoutError` if no message has come after this long. */
  timeout?: Duration;
}

type Rules = Pick<TaskSpec, keyof StepOptions>;

const USUAL_RULES: Rules = parseTaskOptions("", {});

function attemptAt(
  run: Run,
  name: string,
  fn: (step: StepContext) => unknown,
  attempt: number,
  { timeout }: Rules,
): Operation {
  return {
    isStep: true,
    start(end) {
      let aborter: AbortController | undefined;
      let isOver = false;
      const context: StepContext = {
        key: `${run.id}/${name}`,
        attempt,
        get signal() {
          aborter ??= new AbortController();
          if (isOver) aborter.abort();
          return aborter.signal;
        },
      };
      const expire = (): void => {
        const message = `${show(name)} timed out after ${formatDuration(timeout ?? 0)}. Raise its timeout, or give it less to do.`;
        end({ thrown: new TimeoutError(message) });
      };
      const stopTimer = timeout === null ? undefined : after(timeout, expire);
      runningWorkflow
        .run(undefined, async () => fn(context))
        .finally(stopTimer)
        .then(
          (value) => end({ value }),
          (thrown: unknown) => end({ thrown }),
        );
      return () => ((isOver = true), aborter?.abort());
    },
  };
}

function sleepUntil(run: Run, name: string, until: Millis): Promise<unknown> {
  return run.ask(name, { until, start: (end) => run.host.at(until, () => end({ value: undefined })) });
}

/** `label` is what the journal calls it, before its count. */
export async function runStep(
  run: Run,
  label: string,
  fn: (step: StepContext) => unknown,
  rules = USUAL_RULES,
): Promise<unknown> {
  const name = run.nameFor(label);
  const { retries, retryOn, backoff } = rules;
  for (let attempt = 1, charged = 0; ; attempt++) {
    let wait: Millis | undefined;
    try {
      return await run.ask(name, attemptAt(run, name, fn, attempt, rules));
    } catch (thrown) {
      wait = waitAskedBy(thrown);
      const isNamed = Array.isArray(retryOn) ? namesAlong(thrown).some((each) => retryOn.includes(each)) : retryOn;
      if (wait === undefined && (!isNamed || ++charged > retries || thrown === run.cancelled)) throw thrown;
    }
    wait ??= Math.min(backoff.max, backoff.initial * 2 ** Math.min(charged - 1, 60) * (1 + Math.random() / 2));
    await sleepUntil(run, name, await timeAfter(run, name, wait));
  }
}

/**
 * Runs `fn` once, here, and records its result or its error. When the workflow is replayed, it gives that again. A crash
 * before the record has it run again.
 */
export async function step<R>(
  name: string,
  fn: (step: StepContext) => R,
  options?: StepOptions,
): Promise<Cloned<Awaited<R>>> {
  const run = currentRun("step()");
  parseText(name, "The name of a step", LONGEST_NAME);
  expect(fn, typeof fn === "function", `The second argument of step(${show(name)}, …)`, "a function");
  if (options) checkKeys(options, ["retries", "retryOn", "backoff", "timeout"], `step ${show(name)}`);
  const rules =
    options && parseTaskOptions(name, options, { of: (option) => `The option ${show(option)} of step ${show(name)}` });
  return (await runStep(run, `step ${name}`, fn, rules)) as Cloned<Awaited<R>>;
}

/** Waits for this long, or until this time. A workflow that waits for long holds no executor. */
export async function sleep(time: Duration | Date): Promise<void> {
  const run = currentRun("sleep()");
  const delay = parseDelay(time ?? null, "The time given to sleep()") as NonNullable<ReturnType<typeof parseDelay>>;
  const name = run.nameFor("sleep");
  await sleepUntil(run, name, await timeAfter(run, name, "wait" in delay ? delay.wait : new Date(delay.until)));
}

/** The value of the next message of this name that was sent to the run, even if that came before this call. */
export async function receive<T = unknown>(name: string, options: ReceiveOptions = {}): Promise<T> {
  const run = currentRun("receive()");
  parseText(name, "The name given to receive()", LONGEST_NAME);
  checkKeys(options, ["timeout"], "receive()");
  const timeout = parseWait(options.timeout, "receive()");
  const entry = run.nameFor(`receive ${name}`);
  const until = timeout === undefined ? undefined : await timeAfter(run, entry, timeout);
  return (await run.ask(entry, {
    until,
    mail: name,
    start(end) {
      const stopWaiting = run.mailbox.next(name, ({ id, bytes }) => {
        try {
          end({ value: (decodeValue({ bytes, refs: [] }, () => null) as Arguments)[0][0], takes: id });
        } catch (thrown) {
          end({ thrown, takes: id });
        }
      });
      const message = `No message ${show(name)} came within ${formatDuration(timeout ?? 0)}.`;
      const stopTimer =
        until === undefined ? undefined : run.host.at(until, () => end({ thrown: new TimeoutError(message) }));
      return () => (stopWaiting(), stopTimer?.());
    },
  })) as T;
}
