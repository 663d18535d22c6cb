// Numbers in JSON. `JSON.parse` and `JSON.stringify` change some without a word.
import { clip } from "../units.js";

const FLOAT = /^(NaN|-?Infinity|-?\d+(\.\d+)?([eE][+-]?\d+)?)$/;
/** Only a number with sixteen digits in a row, or with an exponent, can be out of a double's reach. */
const SUSPECT = /\d{16}|\d[eE]/;
/** From here on, a number is written with an exponent, which no reader takes for an exact integer. */
const WRITTEN_AS_FLOAT = 1e21;

function isWrittenExactly(value: number): boolean {
  const size = Math.abs(value);
  if (size <= Number.MAX_SAFE_INTEGER) return !Object.is(value, -0);
  return size < WRITTEN_AS_FLOAT ? String(value) === String(BigInt(value)) : Number.isFinite(value);
}

/** The content of its `$float`. */
function floatText(value: number): string {
  return Object.is(value, -0) ? "-0" : String(value);
}

/** The number itself, if `JSON.stringify` writes it so that every reader gets the same. */
export function numberJson(value: number): number | { $float: string } {
  return isWrittenExactly(value) ? value : { $float: floatText(value) };
}

/** For JSON that is passed on as it was read: this is how its author wrote the numbers that are not written exactly. */
export function stringifyExactly(json: unknown): string {
  if (typeof json === "number" && !isWrittenExactly(json)) return json === 0 ? "-0" : String(BigInt(json));
  if (typeof json !== "object" || json === null) return JSON.stringify(json);
  if (Array.isArray(json)) return `[${json.map(stringifyExactly).join()}]`;
  const fields = Object.entries(json).map(([key, value]) => `${JSON.stringify(key)}:${stringifyExactly(value)}`);
  return `{${fields.join()}}`;
}

const digitsOf = (text: string): string => text.replace(/e.*|\D/gi, "").replace(/^0+/, "");
const isInRange = (text: string, value: number): boolean =>
  Number.isFinite(value) && (value !== 0 || digitsOf(text) === "");

/** The number that a `$float` stands for. Undefined if it is malformed or out of range. */
export function parseFloatForm(text: string): number | undefined {
  return FLOAT.test(text) && (!/\d/.test(text) || isInRange(text, Number(text))) ? Number(text) : undefined;
}

/** A fraction means its nearest double, as in every language. A whole part must stay as it was written. */
function problemWith(text: string): string | undefined {
  const value = Number(text);
  if (value !== 0 && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return undefined;
  const shown = clip(text, 40);
  const isInteger = /^-?\d+$/.test(text);
  if (isInteger && Number.isFinite(value) && BigInt(text) === BigInt(value)) return undefined;
  const reads = `a double cannot hold ${shown}, which would become`;
  if (!isInRange(text, value) && !isInteger)
    return `${reads} ${value}. Write {"$float": "${floatText(value)}"} for that, or send it as text`;
  if (value === 0) return undefined;
  if (isInteger) return `${reads} another number. Write {"$bigint": "${shown}"}, or send it as text`;
  // A program prints a large double in its fewest digits, or rounded to a set number of them.
  const digits = digitsOf(text);
  const printed = [String(value), value.toPrecision(Math.min(digits.length, 100))];
  if (printed.some((each) => digitsOf(each).padEnd(digits.length, "0") === digits)) return undefined;
  return `${reads} another number. Write an integer as a $bigint, or send it as text`;
}

export function endOfString(text: string, opening: number): number {
  for (let end = text.indexOf('"', opening + 1); ; end = text.indexOf('"', end + 1)) {
    let slashes = 0;
    while (text[end - 1 - slashes] === "\\") slashes++;
    if (slashes % 2 === 0) return end < 0 ? text.length : end + 1;
  }
}

export interface ChangedNumber {
  path: (string | number)[];
  /** With its remedy, and no full stop. */
  problem: string;
}

/** The keys that lead to the place where `start`, the beginning of a JSON text, ends. */
function pathAtEnd(start: string): ChangedNumber["path"] {
  const path: ChangedNumber["path"] = [];
  let lastString = "";
  for (let at = 0; at < start.length; at++) {
    const [char, last] = [start[at], path.at(-1)];
    if (char === '"') at += (lastString = start.slice(at, endOfString(start, at))).length - 1;
    else if (char === "[" || char === "{") path.push(char === "[" ? 0 : "");
    else if (char === "]" || char === "}") path.pop();
    else if (char === ":") path[path.length - 1] = JSON.parse(lastString) as string;
    else if (char === "," && typeof last === "number") path[path.length - 1] = last + 1;
  }
  return path;
}

/** The first number of a valid JSON text that `JSON.parse` changes. Node 20 does not show a reviver the source. */
export function findChangedNumber(text: string): ChangedNumber | undefined {
  if (!SUSPECT.test(text)) return undefined;
  const tokens = /"|-?\d[\d.eE+-]*/g;
  for (let found = tokens.exec(text); found; found = tokens.exec(text)) {
    if (found[0] === '"') tokens.lastIndex = endOfString(text, found.index);
    const problem = found[0] !== '"' && problemWith(found[0]);
    if (problem) return { path: pathAtEnd(text.slice(0, found.index)), problem };
  }
  return undefined;
}
