// Carries what a task threw to other processes. Structured cloning alone would drop an error's own fields.
import { inspect, types } from "node:util";
import { deserialize, serialize } from "node:v8";
import { serializeCloned } from "./caused-errors.js";
import { codeOf, ERROR_CLASSES, ERROR_NAMES, HeddleError, TaskError } from "./errors.js";
import type { ErrorCode, ErrorRecord } from "./errors.js";

const MAX_TEXT = 4096;
const MAX_NAME = 200;
const UNREADABLE = "[unreadable]";
const MAX_FIELD_BYTES = 8192;
/** Of a longer cause chain, the outer and the innermost links are kept. */
const KEPT_AT_EACH_END = 4;
const BUILT_IN = [TypeError, RangeError, SyntaxError, ReferenceError, EvalError, URIError];

type Link = { value: unknown } | { name: string; message: string; stack: string; fields: [string, unknown][] };

export function clip(text: string, length = MAX_TEXT): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** Looking at a thrown value runs its getters, its `toString` and its proxy's traps, any of which may throw. */
function safely<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

function isError(value: unknown): value is Error {
  return safely(() => value instanceof Error) === true || types.isNativeError(value);
}

function textOf(error: Error, key: "name" | "message" | "stack", length: number): string {
  return clip(safely(() => String(error[key])) ?? UNREADABLE, length);
}

function describe(value: unknown): string {
  return safely(() => inspect(value, { depth: 1, breakLength: Infinity })) ?? UNREADABLE;
}

function causeChain(thrown: unknown): unknown[] {
  const chain = new Set([thrown]);
  for (const link of chain) {
    const cause = isError(link) ? safely(() => link.cause) : undefined;
    if (cause !== undefined && chain.size < 1000) chain.add(cause);
  }
  return [...chain];
}

/** A copy of the value if it is small and can be both written and read; else a description of it. */
function portable(value: unknown): unknown {
  const bytes = safely(() => serialize([value]));
  const copy = bytes && bytes.length <= MAX_FIELD_BYTES ? safely(() => deserialize(bytes) as [unknown]) : undefined;
  return copy ? copy[0] : clip(typeof value === "string" ? value : describe(value), 512);
}

function toLink(thrown: unknown): Link {
  if (!isError(thrown)) return { value: portable(thrown) };
  const own = safely(() => [...Object.keys(thrown), ...(thrown instanceof AggregateError ? ["errors"] : [])]) ?? [];
  const keys = own.filter((key) => !["cause", "message", "stack"].includes(key)).slice(0, 32);
  return {
    name: textOf(thrown, "name", MAX_NAME),
    message: textOf(thrown, "message", MAX_TEXT),
    stack: textOf(thrown, "stack", 2 * MAX_TEXT),
    fields: keys.map((key) => [clip(key, MAX_NAME), portable(safely((): unknown => Reflect.get(thrown, key)))]),
  };
}

function fromLink(link: Link, options: ErrorOptions | undefined): unknown {
  if ("value" in link) return link.value;
  const code = (Object.keys(ERROR_NAMES) as ErrorCode[]).find(
    (code) => ERROR_NAMES[code] === link.name && link.fields.some(([key, value]) => key === "code" && value === code),
  );
  const Class = code ? ERROR_CLASSES[code] : (BUILT_IN.find(({ name }) => name === link.name) ?? Error);
  const error = new Class(link.message, options);
  const define = (key: string, value: unknown, enumerable: boolean): unknown =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  if (error.name !== link.name) define("name", link.name, false);
  define("stack", link.stack, false);
  for (const [key, value] of link.fields) define(key, value, true);
  return error;
}

function summarize(chain: unknown[]): string {
  const thrown = chain.findLast((link) => safely(() => link instanceof TaskError)) ?? chain[0];
  if (!isError(thrown)) return describe(thrown);
  const message = textOf(thrown, "message", MAX_TEXT);
  return safely(() => thrown instanceof HeddleError) ? message : `${textOf(thrown, "name", MAX_NAME)}: ${message}`;
}

/** A `TaskError` whose message is `prefix` and a summary of `thrown`, and whose cause is `thrown`. */
export function recordThrown(prefix: string, thrown: unknown): ErrorRecord {
  const chain = causeChain(thrown);
  const message = clip(`${prefix}: ${summarize(chain)}`);
  chain.splice(KEPT_AT_EACH_END, chain.length - 2 * KEPT_AT_EACH_END);
  return { code: "TASK_FAILED", message, cause: serializeCloned(chain.map(toLink)) };
}

/** The names and codes along a cause chain, which is what `retryOn` is matched against. */
export function namesAlong(thrown: unknown): string[] {
  const names = causeChain(thrown).flatMap((link) => [
    isError(link) && safely(() => link.name),
    safely(() => codeOf(link)),
  ]);
  const known = names.filter((name) => typeof name === "string" || typeof name === "number");
  return [...new Set(known.map((name) => clip(String(name), MAX_NAME)))];
}

export function reviveError({ code, message, cause }: ErrorRecord): HeddleError {
  let options: ErrorOptions | undefined;
  const chain = cause ? (deserialize(Buffer.from(cause)) as Link[]) : [];
  for (const link of chain.reverse()) options = { cause: fromLink(link, options) };
  return new ERROR_CLASSES[code](message, options);
}

/** The stacks along its cause chain, for an operator to read. Null if it has none. */
export function stackOf({ cause }: ErrorRecord): string | null {
  const stacks = safely(() =>
    (cause ? (deserialize(Buffer.from(cause)) as Link[]) : []).flatMap((link) => ("stack" in link ? link.stack : [])),
  );
  return stacks?.join("\nCaused by: ") || null;
}
