// The one rule for keys. A key names one call, and a retry is the same work going on.
import { clip, show } from "../protocol/units.js";
import { keyOwnerOf, retryOf, rootOf, type AttemptNumber, type KeyedCall, type KeyUse } from "../state/keys.js";
import type { Task } from "../state/records.js";

/** How many ancestors a key remembers, so that a deep recursion costs no more than a shallow one. */
const MOST_CALLERS = 32;

export interface KeyRequest {
  /** Null for a call that will have its own id as its key. */
  key: string | null;
  call: KeyedCall;
  callers: AttemptNumber[];
  /** A failure is to be run again, whoever made it. */
  retry: boolean;
}

/** Whether the call runs or gets the earlier result, and what the key remembers from now on. */
interface Verdict {
  runs: boolean;
  use: KeyUse;
}

/** The attempts under which a task's code is running, the outermost first. */
export function callersOf(task: Task | null): AttemptNumber[] {
  if (!task) return [];
  const callers: AttemptNumber[] = [];
  let retry = retryOf(task);
  for (let each: Task | null = task; each && callers.length < MOST_CALLERS; each = each.parent) {
    callers.push(retry?.[0] === each.id ? retry : [each.id, 1]);
    retry = each.inRetry;
  }
  const owner = keyOwnerOf(task);
  if (owner) callers.push([`runs of ${owner}`, rootOf(task).rerun?.[1] ?? 1]);
  return callers.reverse();
}

/** Above 0 if `callers` are a later attempt at the work that used the key, below 0 if an earlier one, and else 0. */
export function compareAttempts(callers: AttemptNumber[], use: KeyUse): number {
  const before = new Map(use.callers);
  for (const [of, number] of callers) {
    const difference = number - (before.get(of) ?? number);
    if (difference !== 0) return difference;
  }
  return 0;
}

function hasSameArguments(a: KeyedCall, b: KeyedCall): boolean {
  if (a.hash !== b.hash || a.refs.length !== b.refs.length) return false;
  return a.refs.every(([id, hash], at) => id === b.refs[at]?.[0] || (hash !== null && hash === b.refs[at]?.[1]));
}

function describeDifference(first: KeyedCall, call: KeyedCall): string {
  const name = ({ task }: KeyedCall): string => `task ${clip(show(task), 300)}`;
  if (first.task === null) return `another task or other arguments than this call of ${name(call)}`;
  if (first.task !== call.task) return `${name(first)}, and this call is of ${name(call)}`;
  if (first.returns !== call.returns)
    return `${name(first)} and returns: ${first.returns}, and this call has returns: ${call.returns}`;
  const what = first.hash === call.hash ? "other refs among its arguments" : "other arguments";
  return `${name(first)}, and this call of it has ${what}`;
}

/** `earlier` is what the key stands for now, if anything. If that is another call, it gives the refusal, which starts with the key. */
export function applyKey(
  { key, call, callers, retry }: KeyRequest,
  earlier: { use: KeyUse; hasFailed: boolean } | undefined,
): Verdict | string {
  const run: Verdict = { runs: true, use: { calls: [call], callers } };
  if (!earlier) return run;
  const { use, hasFailed } = earlier;
  const first = use.calls[0] as KeyedCall;
  const order = compareAttempts(callers, use);
  const isSameTask = first.task === call.task && first.returns === call.returns;
  // Two attempts at the same work may differ in an argument, such as a timestamp.
  if (!isSameTask || (order === 0 && !use.calls.some((each) => hasSameArguments(each, call)))) {
    return (
      `${clip(show(key), 600)} has been used with ${describeDifference(first, call)}. ` +
      "A key names one call: use a new key, or repeat the first call exactly."
    );
  }
  if (hasFailed && (order > 0 || (retry && order === 0))) return run;
  return { runs: false, use: order > 0 ? { calls: [first, call], callers } : use };
}
