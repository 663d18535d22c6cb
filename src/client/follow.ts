// Reads what a task emits.
import { checkKeys, expect } from "../protocol/checks.js";
import { CURSOR_PATTERN, cursorAfter, type EmitPage } from "../protocol/emits.js";
import { RejectedError } from "../protocol/errors.js";
import type { ObjectId } from "../protocol/ids.js";
import { show } from "../protocol/units.js";
import { decodeValue } from "../protocol/values/values.js";
import { currentScope } from "./context.js";
import { parseSignal } from "./deadline.js";
import { collect } from "./objects/reading.js";
import type { Ref } from "./objects/ref.js";
import type { Scope } from "./objects/scope.js";
import { lookup } from "./submissions.js";

/** The options of `follow`. */
export interface FollowOptions {
  /** The cursor of the last value that the reader has had. Default: it gets all. */
  after?: string | undefined;
  /** Where a key is that of a producer's message. */
  deployment?: string;
  /** Ends the loop by throwing its reason. The task goes on. */
  signal?: AbortSignal;
}

/** A value that a task has emitted. */
export interface Emitted<T> {
  /** A copy of what `emit` was given. */
  value: T;
  /** Give it as `after` to go on from here. */
  cursor: string;
  /** True if a retry has started over: throw away what came before this value. */
  restarted: boolean;
  /** How many values before this one were dropped, since too much had been emitted. */
  missed: number;
}

async function refOf(key: string, deployment: string | undefined): Promise<Ref> {
  const ref = await lookup(key, deployment === undefined ? {} : { deployment });
  if (ref) return ref;
  throw new RejectedError(
    `follow() finds no key ${show(key)}: it has expired, or has not been submitted yet. For a producer's message, give its deployment.`,
  );
}

async function* valuesOf<T>(
  scope: Scope,
  id: ObjectId,
  after: string | null,
  signal: AbortSignal | undefined,
): AsyncGenerator<Emitted<T>, void> {
  for (let isLast = false; !isLast;) {
    const asked = scope.whileOpen(() => scope.ask({ op: "follow", id, after }), signal);
    const page = (await scope.runtime.waiting(asked)) as EmitPage;
    for (const [at, bytes] of page.values.entries()) {
      const value = decodeValue({ bytes, refs: [] }, () => null) as T;
      after = cursorAfter(page, at + 1);
      yield { value, cursor: after, restarted: at === 0 && page.restarted, missed: at === 0 ? page.missed : 0 };
    }
    isLast = page.isLast;
    if (isLast && page.values.length === 0 && page.missed > 0)
      throw new RejectedError(
        `The last ${page.missed} values of task ${page.task} were dropped to make room for newer ones. Use its result instead.`,
      );
  }
  // It throws the call's error, and fetches no large result.
  await scope.runtime.waiting(collect(scope, [id], signal));
}

/**
 * The values that a call has emitted and goes on to emit. It ends when the call has its result, and throws if that
 * fails. It takes a ref, or the key of a submitted call or of a message.
 */
export async function* follow<T = unknown>(
  call: Ref | string,
  options: FollowOptions = {},
): AsyncGenerator<Emitted<T>, void> {
  const own = currentScope("follow()");
  checkKeys(options, ["after", "deployment", "signal"], "follow()");
  const { after = null, deployment } = options;
  expect(
    after,
    after === null || CURSOR_PATTERN.test(after),
    `The option "after" of follow()`,
    "a cursor that it gave",
  );
  const signal = parseSignal(options.signal, "follow()");
  using found = typeof call === "string" ? await refOf(call, deployment) : null;
  const scope = own.scopeOf(found ?? call);
  const ids = scope.idsOf([found ?? call], "follow()");
  scope.keep(ids);
  try {
    yield* valuesOf<T>(scope, ids[0] as ObjectId, after, signal);
  } finally {
    scope.letGo(ids);
  }
}
