// An error as data, and back. V8 alone keeps little more than its message and its stack.
import { inspect } from "node:util";
import { ERROR_CLASSES, ERROR_NAMES, type ErrorCode, safely } from "../../errors.js";
import { nativeClassName, chainOf } from "./classes.js";
import { clip } from "../../units.js";

export const UNREADABLE = "[unreadable]";
const LONGEST_DESCRIPTION = 512;

/** `isHidden` says that it is not enumerable. */
export type Field = [key: string, value: unknown, isHidden?: boolean];

type ErrorClass = new (message: string) => Error;

const HEDDLES = Object.entries(ERROR_NAMES).map(([code, name]) => [name, ERROR_CLASSES[code as ErrorCode]] as const);
const BUILT_IN = [Error, TypeError, RangeError, SyntaxError, ReferenceError, EvalError, URIError];
/** The classes that every process has. Each can be made of an empty text. */
const CLASSES = new Map<string, ErrorClass>([
  ...HEDDLES,
  ...BUILT_IN.map((Class) => [Class.name, Class] as const),
  ["AggregateError", AggregateError],
]);

/** What a part of an error becomes if it cannot cross. To refuse it would hide the error itself. */
export function describe(value: unknown): string {
  const text = typeof value === "string" ? value : safely(() => inspect(value, { depth: 1, breakLength: Infinity }));
  return clip(text ?? UNREADABLE, LONGEST_DESCRIPTION);
}

/** The name of the class, if every process has it. */
export function sharedName(prototype: object): string | undefined {
  if (prototype === DOMException.prototype) return "DOMException";
  const name = HEDDLES.find(([, Class]) => Class.prototype === prototype)?.[0] ?? nativeClassName(prototype);
  return name !== undefined && CLASSES.has(name) ? name : undefined;
}

/** Its nearest class that every process has, and all that it has beyond that class, its getters' values included. */
export function errorParts(error: Error): { base: string; fields: Field[] } {
  const chain = chainOf(Object.getPrototypeOf(error) as object | null);
  const shared = chain.findIndex(sharedName);
  const base = chain.map(sharedName)[shared] ?? "Error";
  const owners = [error, ...(shared < 0 ? chain : chain.slice(0, shared))];
  const keys = new Set(owners.flatMap((owner) => Object.getOwnPropertyNames(owner)));
  if (base === "DOMException") keys.add("name").add("message");
  const fields = [...keys].map((key): Field => {
    const [value] = safely((): [unknown] => [Reflect.get(error, key)]) ?? [UNREADABLE];
    return [key, value, !Object.prototype.propertyIsEnumerable.call(error, key)];
  });
  return { base, fields: fields.filter(([, value, isHidden]) => !(isHidden && typeof value === "function")) };
}

/** An error of that class with no fields yet, not even a stack. */
export function emptyError(base: string, name: unknown): Error {
  const error = base === "DOMException" ? new DOMException("", String(name)) : new (CLASSES.get(base) ?? Error)("");
  for (const key of Object.getOwnPropertyNames(error)) Reflect.deleteProperty(error, key);
  return error;
}

export function setField(error: Error, [key, value, isHidden]: Field): void {
  Reflect.defineProperty(error, key, { value, enumerable: !isHidden, writable: true, configurable: true });
}
