// Handles of actors, groups and streams. Each is counted and carried through values by the ref inside it.
import { inspect } from "node:util";
import { UsageError } from "../../protocol/errors.js";
import { HANDLE_MARKER } from "../../protocol/values/values.js";
import { Ref } from "./ref.js";

declare const brand: unique symbol;

type Kind = "actor" | "group" | "bundle" | "stream";
type Parts<Data> = [kind: Kind, ref: Ref, data: Data];

/** What all handles have in common. Unlike a ref, a handle that is given to a task arrives as itself. */
export interface Handle extends Disposable {
  readonly [brand]: true;
}

export abstract class HandleBase {
  declare readonly [brand]: true;

  constructor(parts: Parts<unknown>) {
    Object.defineProperty(this, HANDLE_MARKER, { value: parts, enumerable: true });
  }

  /** Releases this handle. */
  [Symbol.dispose](): void {
    partsOf(this)?.[1][Symbol.dispose]();
  }

  /** Always throws: JSON would not keep what it stands for alive. */
  toJSON(): never {
    throw new UsageError(`${inspect(this)} cannot be turned into JSON. Pass it to a task, or put() it.`);
  }

  toString(): string {
    return inspect(this);
  }

  /** @internal */
  [inspect.custom](): string {
    const [kind, ref] = partsOf(this) ?? [];
    return `The handle of ${kind} ${ref?.id}`;
  }
}

export function partsOf<Data>(value: unknown): Parts<Data> | undefined {
  const isHandle = typeof value === "object" && value !== null && Object.hasOwn(value, HANDLE_MARKER);
  return isHandle ? (Reflect.get(value, HANDLE_MARKER) as Parts<Data>) : undefined;
}

/** The ref inside a handle; anything else is itself. */
export function refIn(value: unknown): unknown {
  return partsOf(value)?.[1] ?? value;
}

const makers = new Map<unknown, (ref: Ref, data: never) => object>();

export function defineHandle<Data>(kind: Kind, make: (ref: Ref, data: Data) => object): void {
  makers.set(kind, make);
}

export function reviveHandle(parts: unknown): object | undefined {
  if (!Array.isArray(parts) || !Ref.stateOf(parts[1])) return undefined;
  return makers.get(parts[0])?.(parts[1] as Ref, parts[2] as never);
}
