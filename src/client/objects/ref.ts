import { inspect } from "node:util";
import { UsageError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { REF_MARKER } from "../../protocol/values/values.js";

declare const valueType: unique symbol;

/** What a ref's owner keeps of it. It outlives the ref, so that garbage collection can release it. */
export interface RefState {
  readonly id: ObjectId;
  readonly owner: { release(state: RefState): void };
  released: boolean;
}

const forgotten = new FinalizationRegistry<RefState>((state) => state.owner.release(state));

/** A handle on an object that may not exist yet. Pass it to tasks, or `get` its value. It is not a promise. */
export class Ref<T = unknown> implements Disposable {
  declare readonly [valueType]: T;
  readonly #state: RefState;

  /** @internal */
  constructor(state: RefState) {
    this.#state = state;
    (this as unknown as Record<string, string>)[REF_MARKER] = state.id;
    forgotten.register(this, state);
  }

  /** @internal */
  static stateOf(value: unknown): RefState | undefined {
    return typeof value === "object" && value !== null && #state in value ? value.#state : undefined;
  }

  /** The object's id, which is also that of the task that makes it. */
  get id(): string {
    return this.#state.id;
  }

  /** Releases it, as at the end of a `using` block. */
  [Symbol.dispose](): void {
    this.#state.owner.release(this.#state);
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
