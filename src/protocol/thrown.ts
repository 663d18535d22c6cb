// Carries what a task threw to other processes. Structured cloning alone would drop an error's own fields.
import { inspect, types } from "node:util";
import { deserialize, serialize } from "node:v8";
import { codeOf, ERROR_CLASSES, ERROR_NAMES, HeddleError, TaskError } from "./errors.js";
import type { ErrorCode, ErrorRecord } from "./errors.js";

const MAX_TEXT = 4096;
const MAX_FIELD_BYTES = 8192;
/** Of a longer cause chain, the outer and the innermost links are kept. */
const KEPT_AT_EACH_END = 4;
const BUILT_IN = [TypeError, RangeError, SyntaxError, ReferenceError, EvalError, URIError];

type Link = { value: unknown } | { name: string; message: string; stack: string; fields: [string, unknown][] };

export function clip(text: string, length = MAX_TEXT): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

function causeChain(thrown: unknown): unknown[] {
  const chain = new Set([thrown]);
  for (const link of chain) if (isError(link) && link.cause !== undefined && chain.size < 1000) chain.add(link.cause);
  return [...chain];
}

/** The value itself if it is small and can be cloned; else a description of it. */
function portable(value: unknown): unknown {
  try {
    if (serialize(value).length <= MAX_FIELD_BYTES) return value;
  } catch {
    // Described below.
  }
  return clip(typeof value === "string" ? value : inspect(value, { depth: 1 }), 512);
}

function toLink(thrown: unknown): Link {
  if (!isError(thrown)) return { value: portable(thrown) };
  const keys = Object.keys(thrown).filter((key) => !["cause", "message", "stack"].includes(key));
  if (thrown instanceof AggregateError) keys.push("errors");
  return {
    name: String(thrown.name),
    message: clip(String(thrown.message)),
    stack: clip(String(thrown.stack), 2 * MAX_TEXT),
    fields: keys.slice(0, 32).map((key) => [key, portable(Reflect.get(thrown, key))]),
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
  const thrown = chain.findLast((link) => link instanceof TaskError) ?? chain[0];
  if (thrown instanceof HeddleError) return thrown.message;
  return isError(thrown) ? `${thrown.name}: ${thrown.message}` : inspect(thrown, { depth: 1, breakLength: Infinity });
}

/** A `TaskError` whose message is `prefix` and a summary of `thrown`, and whose cause is `thrown`. */
export function recordThrown(prefix: string, thrown: unknown): ErrorRecord {
  const chain = causeChain(thrown);
  const message = clip(`${prefix}: ${summarize(chain)}`);
  chain.splice(KEPT_AT_EACH_END, chain.length - 2 * KEPT_AT_EACH_END);
  return { code: "TASK_FAILED", message, cause: serialize(chain.map(toLink)) };
}

/** The names and codes along a cause chain, which is what `retryOn` is matched against. */
export function namesAlong(thrown: unknown): string[] {
  const names = causeChain(thrown).flatMap((link) => [...(isError(link) ? [link.name] : []), codeOf(link)]);
  const known = names.filter((name) => typeof name === "string" || typeof name === "number");
  return [...new Set(known.map((name) => clip(String(name), 200)))];
}

export function reviveError({ code, message, cause }: ErrorRecord): HeddleError {
  let options: ErrorOptions | undefined;
  const chain = cause ? (deserialize(Buffer.from(cause)) as Link[]) : [];
  for (const link of chain.reverse()) options = { cause: fromLink(link, options) };
  return new ERROR_CLASSES[code](message, options);
}
