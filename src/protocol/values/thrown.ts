// Carries what a task threw to other processes. Unlike a value it is never refused, and it is kept small.
import { types } from "node:util";
import { deserialize, serialize } from "node:v8";
import type { Millis } from "../ids.js";
import { clip, isAmount, LONGEST_TEXT } from "../units.js";
import { codecOf, decodeInstance } from "./cloning/codecs.js";
import { describe, emptyError, errorParts, type Field, setField, UNREADABLE } from "./cloning/error-parts.js";
import { type Packed, pack, type StandIn, unpack } from "./cloning/stand-ins.js";
import { ValueScanner } from "./cloning/scanner.js";
import { codeOf, ERROR_CLASSES, ERROR_NAMES, HeddleError, messageOf, safely, TaskError } from "../errors.js";
import type { ErrorCode, ErrorRecord } from "../errors.js";

const MAX_NAME = 200;
const MAX_FIELDS = 256;
/** An error lives in Redis, so a field may have as much as a result that does. */
const MAX_FIELD_BYTES = 100 * 1024;
const MAX_BYTES = 1024 * 1024;
/** Of a longer cause chain, the outer and the innermost links are kept. */
const KEPT_AT_EACH_END = 4;
const MAX_NESTED_AGGREGATES = 8;

interface ErrorLink {
  name: string;
  message: string;
  stack: string;
  fields: Field[];
  /** The class to make it of, if its name does not say. */
  base?: string;
  /** An `AggregateError`'s, each as a chain. */
  members?: Link[][];
  /** The error as its codec has it. */
  coded?: unknown;
}

/** One step of a cause chain, as it is stored. */
type Link = ({ value: unknown } | ErrorLink) & { standIns?: StandIn[] };

interface Budget {
  /** In bytes. */
  left: number;
  /** The aggregates whose members are being written. */
  open: Set<Error>;
}

function isError(value: unknown): value is Error {
  return safely(() => value instanceof Error) === true || types.isNativeError(value);
}

function textOf(error: Error, key: "name" | "message" | "stack", length: number): string {
  return clip(safely(() => String(error[key])) ?? UNREADABLE, length);
}

function causeChain(thrown: unknown): unknown[] {
  const chain = [thrown];
  for (const link of chain) {
    const cause = isError(link) ? safely(() => link.cause) : undefined;
    if (cause !== undefined && chain.length < 1000 && !chain.includes(cause)) chain.push(cause);
  }
  return chain;
}

/** A copy of the value if there is room for it, and else its description. It adds to `standIns`. */
function portable(value: unknown, standIns: StandIn[], budget: Budget): unknown {
  const copy = safely(() => {
    const scanner = new ValueScanner(() => undefined);
    scanner.visitPartOfError(value, 0);
    const bytes = serialize(pack(value, scanner.replacements));
    if (bytes.length > Math.min(MAX_FIELD_BYTES, budget.left)) return undefined;
    budget.left -= bytes.length;
    return deserialize(bytes) as Packed;
  });
  if (copy) return (standIns.push(...copy[1]), copy[0]);
  if (typeof value === "number" || typeof value === "boolean" || value == null) return value;
  const text = budget.left > -MAX_BYTES / 2 ? describe(value) : "…";
  budget.left -= 2 * text.length;
  return text;
}

function membersOf(error: Error, members: unknown[], budget: Budget): Link[][] {
  const chains: Link[][] = [];
  if (!budget.open.has(error) && budget.open.size < MAX_NESTED_AGGREGATES) {
    budget.open.add(error);
    while (chains.length < members.length && budget.left > 0) chains.push(toLinks(members[chains.length], budget));
    budget.open.delete(error);
  }
  const left = members.length - chains.length;
  return left > 0 ? [...chains, [{ value: `… ${left} more` }]] : chains;
}

function toLink(thrown: unknown, budget: Budget): Link {
  const standIns: StandIn[] = [];
  if (!isError(thrown)) return { value: portable(thrown, standIns, budget), standIns };
  const { base, fields } = safely(() => errorParts(thrown)) ?? { base: "Error", fields: [] };
  const link: ErrorLink = {
    name: textOf(thrown, "name", MAX_NAME),
    message: textOf(thrown, "message", LONGEST_TEXT),
    stack: textOf(thrown, "stack", 2 * LONGEST_TEXT),
    fields: [],
    ...(base !== "Error" && { base }),
  };
  budget.left -= 2 * (link.name.length + link.message.length + link.stack.length);
  const members = base === "AggregateError" ? fields.find(([key]) => key === "errors")?.[1] : undefined;
  for (const [key, value, isHidden] of fields.slice(0, MAX_FIELDS)) {
    if (["cause", "message", "stack"].includes(key) || (key === "errors" && Array.isArray(members))) continue;
    link.fields.push([clip(key, MAX_NAME), portable(value, standIns, budget), isHidden]);
    budget.left -= 2 * Math.min(key.length, MAX_NAME);
  }
  if (Array.isArray(members)) link.members = membersOf(thrown, members, budget);
  if (safely(() => codecOf(Object.getPrototypeOf(thrown)))) link.coded = portable(thrown, standIns, budget);
  return { ...link, standIns };
}

function toLinks(thrown: unknown, budget: Budget): Link[] {
  const chain = causeChain(thrown);
  chain.splice(KEPT_AT_EACH_END, chain.length - 2 * KEPT_AT_EACH_END);
  return chain.map((link) => toLink(link, budget));
}

/** Another library's error may have the name of one of heddle's, but not its code too. */
function baseByName({ name, fields }: ErrorLink): string {
  const code = (Object.keys(ERROR_NAMES) as ErrorCode[]).find((code) => ERROR_NAMES[code] === name);
  return !code || fields.some(([key, value]) => key === "code" && value === code) ? name : "Error";
}

/** The error is worth more than one of its parts, so the reason takes the place of a part that cannot be decoded. */
function instanceOrReason(codec: string, data: unknown): unknown {
  try {
    return decodeInstance(codec, data);
  } catch (error) {
    return messageOf(error);
  }
}

function fromLink(link: Link, options: ErrorOptions | undefined): unknown {
  const { standIns = [] } = link;
  const revive = <Part>(part: Part): Part => unpack([part, standIns], { instance: instanceOrReason }) as Part;
  if ("value" in link) return revive(link.value);
  const [coded, fields] = revive([link.coded, link.fields] as const);
  const error = isError(coded) ? coded : emptyError(link.base ?? baseByName(link), link.name);
  for (const key of ["name", "message"] as const) if (error[key] !== link[key]) setField(error, [key, link[key], true]);
  setField(error, ["stack", link.stack, true]);
  if (options) setField(error, ["cause", options.cause, true]);
  if (link.members) setField(error, ["errors", link.members.map((chain) => fromLinks(chain)?.cause), true]);
  for (const field of fields) if (error !== coded || !(field[0] in error)) setField(error, field);
  return error;
}

/** The options of the error whose cause the chain is. */
function fromLinks(chain: Link[]): ErrorOptions | undefined {
  return chain.reduceRight<ErrorOptions | undefined>(
    (options, link) => ({ cause: fromLink(link, options) }),
    undefined,
  );
}

function summarize(chain: unknown[]): string {
  const thrown = chain.findLast((link) => safely(() => link instanceof TaskError)) ?? chain[0];
  if (!isError(thrown)) return describe(thrown);
  const message = textOf(thrown, "message", LONGEST_TEXT);
  return safely(() => thrown instanceof HeddleError) ? message : `${textOf(thrown, "name", MAX_NAME)}: ${message}`;
}

/** A `TaskError` whose message is `prefix` and a summary of `thrown`, and whose cause is `thrown`. */
export function recordThrown(prefix: string, thrown: unknown): ErrorRecord {
  const message = clip(`${prefix}: ${summarize(causeChain(thrown))}`);
  return { code: "TASK_FAILED", message, cause: serialize(toLinks(thrown, { left: MAX_BYTES, open: new Set() })) };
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
  return new ERROR_CLASSES[code](message, fromLinks(cause ? (deserialize(Buffer.from(cause)) as Link[]) : []));
}

/** The stacks along its cause chain, for an operator to read. Null if it has none. */
export function stackOf({ cause }: ErrorRecord): string | null {
  const stacks = safely(() =>
    (cause ? (deserialize(Buffer.from(cause)) as Link[]) : []).flatMap((link) => ("stack" in link ? link.stack : [])),
  );
  return stacks?.join("\nCaused by: ") || null;
}

/** The wait of a `RetryAfter` along the cause chain. It goes by its name, since a journal keeps no class. */
export function waitAskedBy(thrown: unknown): Millis | undefined {
  const waitOf = (link: { name?: unknown; wait?: unknown }): unknown => link.name === "RetryAfter" && link.wait;
  return causeChain(thrown)
    .map((link) => safely(() => waitOf(link as object)))
    .find(isAmount);
}
