import { inspect } from "node:util";
import { UsageError } from "../protocol/errors.js";
import type { ObjectId } from "../protocol/ids.js";
import { REF_MARKER } from "../protocol/values.js";

declare const valueType: unique symbol;

/** What a ref's owner keeps of it. It outlives the ref, so that garbage collection can release it. */
export interface Handle {
  readonly id: ObjectId;
  readonly owner: { release(handle: Handle): void };
  released: boolean;
}

const forgotten = new FinalizationRegistry<Handle>((handle) => handle.owner.release(handle));

/** A handle on an object that may not exist yet. Pass it to tasks, or `get` its value. It is not a promise. */
export class Ref<T = unknown> implements Disposable {
  declare readonly [valueType]: T;
  readonly #handle: Handle;

  /** @internal */
  constructor(handle: Handle) {
    this.#handle = handle;
    (this as unknown as Record<string, string>)[REF_MARKER] = handle.id;
    forgotten.register(this, handle);
  }

  /** @internal */
  static handleOf(value: unknown): Handle | undefined {
    return typeof value === "object" && value !== null && #handle in value ? value.#handle : undefined;
  }

  /** The object's id, which is also that of the task that makes it. */
  get id(): string {
    return this.#handle.id;
  }

  /** Releases it, as at the end of a `using` block. */
  [Symbol.dispose](): void {
    this.#handle.owner.release(this.#handle);
  }

  toString(): string {
    return `Ref(${this.id})`;
  }

  /** Always throws: JSON would keep neither the value nor the hold on it. */
  toJSON(): never {
    throw new UsageError(`${this.toString()} cannot be turned into JSON. Use "await get(ref)" for its value.`);
  }

  /** @internal */
  [inspect.custom](): string {
    return this.toString();
  }
}
