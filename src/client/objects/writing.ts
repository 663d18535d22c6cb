// From values to messages: arguments, `put` and results.
import type { Arguments } from "../../protocol/arguments.js";
import { RejectedError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { INLINE_LIMIT, type Limits, pastLimit } from "../../protocol/limits.js";
import type { Call } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import { encodeValue, type Encoded, type EncodedArguments, type RefReader } from "../../protocol/values/values.js";
import type { Scope } from "./scope.js";
import { traced } from "../tracing.js";

/** What encoding needs of a scope. */
interface Writer {
  readonly readRef: RefReader;
  readonly runtime: { readonly limits: Limits };
}

export function enforce({ runtime }: Writer, limit: keyof Limits, amount: number, subject: () => string): void {
  if (amount > runtime.limits[limit]) throw new RejectedError(pastLimit(runtime.limits, limit, amount, subject()));
}

function encodeAt(
  scope: Writer,
  value: unknown,
  subject: () => string,
  where: (path: string[]) => string,
  wrappers?: number,
): Encoded {
  // The commonest huge value is refused before it is copied.
  if (ArrayBuffer.isView(value)) enforce(scope, "valueSize", value.byteLength, subject);
  const encoded = encodeValue(value, scope.readRef, where, wrappers);
  enforce(scope, "valueSize", encoded.bytes.length, subject);
  enforce(scope, "arguments", encoded.refs.length, subject);
  return encoded;
}

export function encode(scope: Writer, value: unknown, subject: () => string): Encoded {
  return encodeAt(scope, value, subject, (path) =>
    path.length > 0 ? `${subject()}, at value${path.join("")},` : subject(),
  );
}

export function encodeArguments(scope: Scope, task: string, args: unknown[]): EncodedArguments {
  const subject = (): string => `A call of task ${show(task)}`;
  enforce(scope, "arguments", args.length, subject);
  const inputs: ObjectId[] = [];
  const places: number[] = [];
  const values = args.map((arg, place) => {
    const id = typeof arg === "object" && arg !== null ? scope.readRef(arg) : undefined;
    if (id === undefined) return arg;
    inputs.push(id);
    places.push(place);
    return null;
  });
  const where = ([, ...path]: string[]): string =>
    path.length > 0 ? `In a call of task ${show(task)}, args${path.join("")}` : subject();
  const { bytes, refs } = encodeAt(scope, [values, places] satisfies Arguments, subject, where, 2);
  return { bytes, refs, inputs };
}

/** A new object that the scope holds. */
export function store({ runtime }: Scope, value: Encoded): ObjectId {
  const id = runtime.mint();
  if (value.bytes.length > INLINE_LIMIT) runtime.upload(id, value);
  else runtime.send({ type: "put", id, value: { kind: "inline", ...value } });
  return id;
}

/** Sends one call. Large arguments become an object of their own, which only the task then holds. */
export function sendCall(
  scope: Scope,
  id: ObjectId,
  { bytes, refs, inputs }: EncodedArguments,
  submit: (call: Call) => void,
): void {
  if (bytes.length <= INLINE_LIMIT) return submit(traced({ id, args: bytes, inputs, refs }));
  const stored = store(scope, { bytes, refs });
  submit(traced({ id, args: null, inputs: [...inputs, stored], refs: [] }));
  scope.runtime.send({ type: "release", ids: [stored] });
}

/** The value of each of a function's outputs. */
export function splitResult(task: string, returns: number, result: unknown): unknown[] {
  if (returns > 1 && (!Array.isArray(result) || result.length !== returns)) {
    const got = Array.isArray(result) ? `an array of ${result.length}` : show(result).slice(0, 80);
    throw new RejectedError(
      `Task ${show(task)} has returns: ${returns}, so it must return an array of ${returns}, not ${got}.`,
    );
  }
  return returns > 1 ? Array.from(result as unknown[]) : [result];
}

/** The id that an output stands for, or its bytes. */
export function encodeOutput(scope: Scope, task: string, value: unknown): ObjectId | Encoded {
  const id = typeof value === "object" && value !== null ? scope.readRef(value) : undefined;
  return id ?? encode(scope, value, () => `The result of task ${show(task)}`);
}
