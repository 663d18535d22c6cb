import Denque from "denque";
import { checkKeys, expect, parseFlag } from "../../protocol/checks.js";
import type { ObjectId } from "../../protocol/ids.js";
import { parseCount } from "../../protocol/units.js";
import { Bell } from "../../support/time.js";
import { currentScope } from "../context.js";
import { fetchValues } from "../objects/reading.js";
import { all, put, release } from "../objects/objects.js";
import { Ref } from "../objects/ref.js";
import type { Scope } from "../objects/scope.js";
import { inChunks } from "../objects/watches.js";

/** The options of a task's or a method's `map`. */
export interface MapOptions {
  /** How many calls may be submitted and not yet read. Default 256. */
  concurrency?: number;
  /** False gives each result as soon as it is there. Default true: in the order of the items. */
  ordered?: boolean;
  /** True gives each finished call's ref instead of its value. Default false. */
  refs?: boolean;
  /** Each call is given an array of up to this many items, and gives one result. */
  chunk?: number;
}

interface Running {
  ref: Ref;
  /** Gives its result or throws its error, once it has ended. */
  outcome?: () => unknown;
}

function outcomeOf(scope: Scope, ref: Ref, asRef: boolean): Promise<unknown> {
  const ids = [ref.id as ObjectId];
  if (!asRef) return fetchValues(scope, ids).then(([value]) => value);
  return scope.until((resolve) => scope.watches.listen(ids, { wantsValue: false, hear: () => resolve(ref) }));
}

async function* chunksOf(items: Iterable<unknown> | AsyncIterable<unknown>, size: number): AsyncGenerator<unknown[]> {
  const chunk: unknown[] = [];
  for await (const item of items) if (chunk.push(item) === size) yield chunk.splice(0);
  if (chunk.length > 0) yield chunk;
}

/** An item that is a ref arrives as its value, as it would by itself. */
function submitChunk(items: unknown[], submit: (item: unknown) => Ref): Ref {
  if (!items.some((item) => item instanceof Ref)) return submit(items);
  const refs = items.map((item) => (item instanceof Ref ? item : put(item)));
  using list = all(refs);
  release(refs.filter((ref, index) => ref !== items[index]));
  return submit(list);
}

/** Calls `submit` for each item, a bounded distance ahead of the reader. Leaving early cancels what is unread. */
export async function* mapOver(
  items: Iterable<unknown> | AsyncIterable<unknown>,
  submit: (item: unknown) => Ref,
  options: MapOptions,
): AsyncGenerator<unknown, void> {
  const scope = currentScope("map()");
  checkKeys(options, ["concurrency", "ordered", "refs", "chunk"], "map()");
  const ordered = parseFlag(options.ordered ?? true, `The option "ordered" of map()`);
  const refs = parseFlag(options.refs ?? false, `The option "refs" of map()`);
  const concurrency = parseCount(options.concurrency ?? 256, `The option "concurrency" of map()`, 1);
  expect(
    items,
    Symbol.iterator in Object(items) || Symbol.asyncIterator in Object(items),
    "The items of map()",
    "iterable",
  );

  const chunk = options.chunk === undefined ? undefined : parseCount(options.chunk, `The option "chunk" of map()`, 1);

  const unread = new Set<Running>();
  /** Ordered: all unread calls. Unordered: those that have ended. */
  const next = new Denque<Running>();
  const [news, room] = [new Bell(), new Bell()];
  let left = false;
  let fed: (() => void) | undefined;

  const thrower = (error: unknown) => (): never => {
    throw error;
  };
  function start(item: unknown): void {
    const running: Running = { ref: chunk ? submitChunk(item as unknown[], submit) : submit(item) };
    const end = (outcome: () => unknown): void => {
      running.outcome = outcome;
      if (!ordered) next.push(running);
      news.ring();
    };
    unread.add(running);
    if (ordered) next.push(running);
    outcomeOf(scope, running.ref, refs).then(
      (value) => end(() => value),
      (error) => end(thrower(error)),
    );
  }
  // It runs beside the reader, so that a slow source holds back no finished result.
  async function feed(): Promise<void> {
    for await (const item of chunk ? chunksOf(items, chunk) : items) {
      if (left) return;
      start(item);
      while (unread.size >= concurrency && !left) await room.wait();
      if (left) return;
    }
  }
  feed()
    .then(() => () => {}, thrower)
    .then(
      (end) => ((fed = end), news.ring()),
      () => {},
    );

  try {
    for (;;) {
      const running = next.peekFront();
      if (running?.outcome) {
        const result = running.outcome();
        unread.delete(next.shift() as Running);
        if (!refs) running.ref[Symbol.dispose]();
        room.ring();
        yield result;
      } else if (fed && unread.size === 0) {
        return fed();
      } else {
        await scope.runtime.waiting(news.wait());
      }
    }
  } finally {
    left = true;
    room.ring();
    const ids = [...unread].map(({ ref }) => ref.id as ObjectId);
    inChunks(ids, (chunk) => scope.runtime.send({ type: "cancel", ids: chunk, force: false }));
    for (const { ref } of unread) ref[Symbol.dispose]();
  }
}
