// Hooks around each call and each attempt. They may add to a call and may fail it, but never change a result.
import { builtInOf } from "../protocol/built-in.js";
import { type CallTerms, packMeta, unpackMeta } from "../protocol/call-terms.js";
import { checkKeys, expect } from "../protocol/checks.js";
import { UsageError } from "../protocol/errors.js";
import { show } from "../protocol/units.js";
import { currentTask, type TaskContext } from "./context.js";
import { shipCallingModule } from "./modules.js";

/** A call that is about to be made. */
export interface CallInfo {
  /** The name of its task. */
  readonly task: string;
  /** As they were given. */
  readonly args: readonly unknown[];
  /** What is in it when `next` is called travels with the call. In a task, it starts with that task's own. */
  readonly meta: Record<string, string | undefined>;
}

/** An attempt that is about to run. */
export interface RunInfo {
  /** The name of its task. */
  readonly task: string;
  /** As its call had it. */
  readonly meta: Readonly<Record<string, string>>;
  /** What `context()` gives in it. */
  readonly context: TaskContext;
}

/** What `use` takes. */
export interface Middleware {
  /** Around `remote` and `submit`. It must call `next` before it returns, or throw. */
  call?(info: CallInfo, next: () => void): unknown;
  /** Around each attempt's function. `next` rejects if that throws, and the attempt then fails whatever this does. */
  run?(info: RunInfo, next: () => Promise<void>): unknown;
}

const [callHooks, runHooks]: [Required<Middleware>[], Required<Middleware>[]] = [[], []];

/**
 * Adds hooks, inside those that were added before, and gives a function that removes them. With `run`, call it at the
 * top level of a module, which is then shipped to the executors.
 */
export function use(middleware: Middleware): () => void {
  checkKeys(middleware, ["call", "run"], "use()");
  const { call, run } = middleware;
  for (const [name, hook] of Object.entries({ call, run }))
    expect(hook, hook === undefined || typeof hook === "function", `The option "${name}" of use()`, "a function");
  const lists = [...(call ? [callHooks] : []), ...(run ? [runHooks] : [])];
  for (const list of lists) list.push(middleware as Required<Middleware>);
  if (run) shipCallingModule();
  return () => {
    for (const list of lists.splice(0)) list.splice(list.indexOf(middleware as Required<Middleware>), 1);
  };
}

function skipped(hook: string, task: string, when: string): UsageError {
  return new UsageError(
    `A ${hook} hook of use() did not call next() for ${show(task)}: call it once, ${when}, or throw.`,
  );
}

/** Has `send` make the call, with its own terms and the meta that it has come by. */
export function aroundCall<Made>(
  task: string,
  args: readonly unknown[],
  terms: CallTerms | undefined,
  send: (terms: CallTerms | undefined) => Made,
): Made {
  const inherited = currentTask()?.meta;
  if ((callHooks.length === 0 && inherited === undefined) || builtInOf(task)) return send(terms);
  const info = { task, args, meta: { ...unpackMeta(inherited), ...unpackMeta(terms?.meta) } };
  const from = (at: number): Made => {
    const hook = callHooks[at];
    if (!hook) {
      const meta = packMeta(info.meta, `The meta of a call of ${show(task)}`);
      return send(meta === undefined && !terms ? undefined : { ...terms, meta });
    }
    let outcome: { made: Made } | { thrown: unknown } | undefined;
    hook.call(info, () => {
      try {
        outcome ??= { made: from(at + 1) };
      } catch (thrown) {
        outcome = { thrown };
        throw thrown;
      }
    });
    // From now on, a late `next` makes no call.
    outcome ??= { thrown: skipped("call", task, "before it returns") };
    if ("thrown" in outcome) throw outcome.thrown;
    return outcome.made;
  };
  return from(0);
}

/** Call in the attempt's context. It gives what `fn` gives, at once if there are no hooks. */
export function aroundRun(task: string, running: { readonly context: TaskContext }, fn: () => unknown): unknown {
  if (runHooks.length === 0) return fn();
  const { context } = running;
  const info = { task, meta: context.meta, context };
  const from = async ([hook, ...inner]: Required<Middleware>[]): Promise<unknown> => {
    if (!hook) return fn();
    let result: Promise<unknown> | undefined;
    await hook.run(info, () => {
      const ended = (result ??= from(inner)).then(() => {});
      // The hook need not wait for it.
      ended.catch(() => {});
      return ended;
    });
    if (!result) throw skipped("run", task, "before its promise resolves");
    return result;
  };
  return from(runHooks);
}
