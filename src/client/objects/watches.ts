import type { Delivery } from "../../protocol/frames.js";
import type { ObjectId } from "../../protocol/ids.js";
import { MESSAGE_ITEMS } from "../../protocol/limits.js";
import type { Runtime } from "../runtime.js";

export interface Listener {
  readonly wantsValue: boolean;
  /** `index` is the id's place in the list that the listener gave. */
  hear(index: number, delivery: Delivery): void;
}

interface Watch {
  wantsValue: boolean;
  listeners: [Listener, number][];
}

export function inChunks(ids: ObjectId[], send: (chunk: ObjectId[]) => void): void {
  for (let first = 0; first < ids.length; first += MESSAGE_ITEMS) send(ids.slice(first, first + MESSAGE_ITEMS));
}

/** The objects that a scope has asked the core about. Each is asked for once, however many listen. */
export class Watches {
  private readonly byId = new Map<ObjectId, Watch>();

  constructor(private readonly runtime: Runtime) {}

  get isEmpty(): boolean {
    return this.byId.size === 0;
  }

  listen(ids: readonly ObjectId[], listener: Listener): void {
    const { wantsValue } = listener;
    const asked: ObjectId[] = [];
    ids.forEach((id, index) => {
      const watch = this.byId.get(id);
      if (!watch || (wantsValue && !watch.wantsValue)) asked.push(id);
      if (!watch) return void this.byId.set(id, { wantsValue, listeners: [[listener, index]] });
      watch.wantsValue ||= wantsValue;
      watch.listeners.push([listener, index]);
    });
    inChunks(asked, (chunk) => this.runtime.send({ type: "watch", ids: chunk, values: wantsValue }));
  }

  /** With `withdraw`, the core is told too, so that a later failure does not count as seen. */
  forget(ids: readonly ObjectId[], listener: Listener, withdraw: boolean): void {
    const unwanted: ObjectId[] = [];
    for (const id of ids) {
      const watch = this.byId.get(id);
      if (!watch) continue;
      watch.listeners = watch.listeners.filter(([each]) => each !== listener);
      if (withdraw && watch.listeners.length === 0 && this.byId.delete(id)) unwanted.push(id);
    }
    inChunks(unwanted, (chunk) => this.runtime.send({ type: "unwatch", ids: chunk }));
  }

  deliver(id: ObjectId, delivery: Delivery): void {
    const watch = this.byId.get(id);
    // The answer to an earlier `wait`: the value follows.
    if (!watch || (watch.wantsValue && delivery.kind === "settled")) return;
    this.byId.delete(id);
    for (const [listener, index] of watch.listeners) listener.hear(index, delivery);
  }
}
