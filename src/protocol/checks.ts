// Checks of single options, each with an error that says what was wanted.
import { UsageError } from "./errors.js";
import { show } from "./units.js";

export const MAX_PAIRS = 200;

/** `what`, for the middle of a sentence. */
export function midSentence(what: string): string {
  return what.replace(/^The/, "the");
}

export function checkKeys(options: unknown, known: readonly string[], what: string): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new UsageError(`The options of ${what} must be an object, not ${show(options)}.`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw new UsageError(`Unknown option ${show(unknown)} of ${what}: use one of ${known.join(", ")}.`);
}

export function expect<T>(value: unknown, isValid: boolean, what: string, wanted: string): T {
  if (isValid) return value as T;
  throw new UsageError(`${what} must be ${wanted}, not ${show(value)}.`);
}

export function parseText(value: unknown, what: string, longest = 256): string {
  return expect(
    value,
    typeof value === "string" && value.length > 0 && value.length <= longest,
    what,
    `text of 1 to ${longest} characters`,
  );
}

/** For text that is stored and compared, where half a character would become another. */
export function parseWellFormedText(value: unknown, what: string, longest: number): string {
  const text = parseText(value, what, longest);
  return expect(text, !/\p{Surrogate}/u.test(text), what, "well-formed text");
}

export function parseFlag(value: unknown, what: string): boolean {
  return expect(value, typeof value === "boolean", what, "true or false");
}

export function parsePriority(value: unknown, what: string): number {
  return expect(value, Number.isFinite(value), what, "a number");
}

export function entriesOf(value: unknown, what: string): [string, unknown][] {
  const isRecord = typeof value === "object" && value !== null && !(Symbol.iterator in value);
  return Object.entries(
    expect<object>(
      value,
      isRecord && Object.keys(value).length <= MAX_PAIRS,
      what,
      `an object of up to ${MAX_PAIRS} names`,
    ),
  );
}

export function orNull<Given, Parsed>(
  parse: (value: Given, what: string) => Parsed,
): (value: Given | null, what: string) => Parsed | null {
  return (value, what) => (value === null ? null : parse(value, what));
}

/** The options that are given, each through its parser. `subject` completes "The option … of". */
export function parseEach<Parsed>(
  options: object,
  parsers: Record<string, (value: never, what: string) => unknown>,
  subject: string,
): Parsed {
  checkKeys(options, Object.keys(parsers), subject);
  const given = Object.entries(parsers).filter(([name]) => Reflect.get(options, name) !== undefined);
  return Object.fromEntries(
    given.map(([name, parse]) => [
      name,
      parse(Reflect.get(options, name) as never, `The option ${show(name)} of ${subject}`),
    ]),
  ) as Parsed;
}

export function optionOf(task: string): (option: string) => string {
  return (option) => `The option ${show(option)} of task ${show(task)}`;
}
