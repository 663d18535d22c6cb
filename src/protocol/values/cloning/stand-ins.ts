// V8 is given an array, a stand-in, in place of each error and each instance that has a codec.
import { types } from "node:util";
import type { ObjectId } from "../../ids.js";
import { emptyError, type Field, setField } from "./error-parts.js";

/** A ref's only enumerable property, so that V8 writes it as a small marker with no help. */
export const REF_MARKER = "$heddle.ref";

/** The only enumerable property of an actor's, a group's or a stream's handle. Its value has the handle's ref. */
export const HANDLE_MARKER = "$heddle.handle";

/** These are stored. They are numbers, since a node rewrites any text in an error that has a secret. */
export const CODED = 0;
const ERROR = 1;

type Key = [key: string, isHidden: boolean];
export type StandIn =
  | [kind: typeof CODED, codec: string, data: unknown]
  | [kind: typeof ERROR, base: string, keys: Key[], ...values: unknown[]];

/** The stand-ins are also listed beside the value. They are known by identity, so no data can pass for one. */
export type Packed = [value: unknown, standIns: StandIn[]];

export function errorStandIn(base: string, fields: Field[]): StandIn {
  const keys = fields.map(([key, , isHidden = false]): Key => [key, isHidden]);
  return [ERROR, base, keys, ...fields.map(([, value]) => value)];
}

function isLeaf(value: object): boolean {
  return (
    ArrayBuffer.isView(value) ||
    types.isDate(value) ||
    types.isRegExp(value) ||
    types.isAnyArrayBuffer(value) ||
    types.isBoxedPrimitive(value)
  );
}

/** A copy with each replacement made: a stand-in, or a description. The user's own value is never changed. */
export function pack(root: unknown, replacements: Map<unknown, StandIn | string>): Packed {
  const copies = new Map<unknown, unknown>();
  const standIns: StandIn[] = [];

  function copy(original: unknown): unknown {
    const value = replacements.get(original) ?? original;
    if (typeof value !== "object" || value === null || isLeaf(value)) return value;
    if (copies.has(value)) return copies.get(value);
    if (types.isMap(value)) {
      const map = new Map();
      copies.set(value, map);
      for (const [key, item] of value) map.set(copy(key), copy(item));
      return map;
    }
    if (types.isSet(value)) {
      const set = new Set();
      copies.set(value, set);
      for (const item of value) set.add(copy(item));
      return set;
    }
    // With no prototype, even `__proto__` is only a key.
    const made = (Array.isArray(value) ? new Array(value.length) : Object.create(null)) as Record<string, unknown>;
    copies.set(value, made);
    if (value !== original) standIns.push(made as unknown as StandIn);
    for (const key of Object.keys(value)) made[key] = copy((value as Record<string, unknown>)[key]);
    return made;
  }

  return [copy(root), standIns];
}

/** Makes what markers and stand-ins stand for. */
export interface Reviver {
  instance(codec: string, data: unknown): unknown;
  refs?: { ids: Set<ObjectId>; make(id: ObjectId): unknown };
  handle?: ((parts: unknown) => unknown) | undefined;
}

/** Changes the value in place. */
export function unpack([root, listed]: Packed, reviver: Reviver): unknown {
  const standIns = new Set<unknown>(listed);
  const seen = new Map<object, unknown>();

  function reviveStandIn(standIn: StandIn): unknown {
    if (standIn[0] === CODED) return reviver.instance(standIn[1], revive(standIn[2]));
    const [, base, keys, ...values] = standIn;
    const error = emptyError(base, values[keys.findIndex(([key]) => key === "name")]);
    // Its fields may lead back to it.
    seen.set(standIn, error);
    for (const [index, [key, isHidden]] of keys.entries()) setField(error, [key, revive(values[index]), isHidden]);
    return error;
  }

  function revive(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);
    if (standIns.has(value)) return seen.set(value, reviveStandIn(value as StandIn)).get(value);
    const id = Reflect.get(value, REF_MARKER) as ObjectId;
    if (reviver.refs?.ids.has(id)) return seen.set(value, reviver.refs.make(id)).get(value);
    seen.set(value, value);
    if (isLeaf(value)) return value;
    if (types.isMap(value)) {
      const entries = [...value];
      value.clear();
      for (const [key, item] of entries) value.set(revive(key), revive(item));
    } else if (types.isSet(value)) {
      const items = [...value];
      value.clear();
      for (const item of items) value.add(revive(item));
    } else {
      // Format 1 has errors as V8 writes them.
      const keys = types.isNativeError(value) && "cause" in value ? ["cause"] : Object.keys(value);
      for (const key of keys) Reflect.set(value, key, revive(Reflect.get(value, key)));
    }
    const handle = Object.hasOwn(value, HANDLE_MARKER) && reviver.handle?.(Reflect.get(value, HANDLE_MARKER));
    if (handle) seen.set(value, handle);
    return handle || value;
  }

  return revive(root);
}
