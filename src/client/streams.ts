import type { ObjectId } from "../protocol/ids.js";
import type { StreamItem } from "../protocol/requests.js";
import { paceCollections } from "../support/garbage.js";
import { currentScope } from "./context.js";
import type { Ref } from "./objects/ref.js";
import { defineHandle, HandleBase } from "./objects/handles.js";

const noteHandedOut = paceCollections();

/**
 * The items of a generator task, as refs, while it still runs. It can be read once, here or in a task that it is
 * passed to. Leaving the loop cancels the task.
 */
export class Stream<T> extends HandleBase implements AsyncIterable<Ref<T>> {
  readonly #ref: Ref;

  /** @internal */
  constructor(ref: Ref) {
    super(["stream", ref, null]);
    this.#ref = ref;
  }

  /** That of its task. */
  get id(): string {
    return this.#ref.id;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Ref<T>, void> {
    const scope = currentScope("Reading a stream");
    const ids = scope.idsOf([this.#ref], "Reading a stream");
    const [id] = ids as [ObjectId];
    let unread: Ref<T>[] = [];
    let from = 0;
    scope.keep(ids);
    try {
      for (;;) {
        const items = (await scope.runtime.waiting(scope.ask({ op: "next", id, from }))) as StreamItem[] | null;
        if (!items) return;
        from += items.length;
        noteHandedOut(items.length);
        for (const [item, content] of items) if (content?.kind === "inline") scope.refHashes?.noteValue(item, content);
        unread = items.map(([item, content]) => scope.adoptItem<T>(item, content)).reverse();
        while (unread.length > 0) yield unread.pop() as Ref<T>;
      }
    } finally {
      for (const ref of unread) ref[Symbol.dispose]();
      // One that got nothing may have been refused because the stream is another's.
      if (from > 0) scope.runtime.send({ type: "cancel", ids: [id], force: false });
      scope.letGo(ids);
      if (from > 0) this[Symbol.dispose]();
    }
  }
}

defineHandle("stream", (ref) => new Stream(ref));
