import { parseText } from "../protocol/checks.js";
import { parseQueue } from "../protocol/durable.js";
import { UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { CPU, MEMORY, parseAmount } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import { isAmount, numberIn, parseDuration, show } from "../protocol/units.js";
import { parseName } from "../support/settings.js";

export function parseCpus(text: string): number {
  const cpus = numberIn(text);
  if (isAmount(cpus) && cpus > 0) return cpus;
  throw new UsageError(`--cpus must be a number above 0, not ${show(text)}.`);
}

export function parsePartition(text: string): string {
  return parseName(text, "--partition");
}

export function parseTenantQueue(text: string): string {
  return parseQueue(text, "--queue");
}

/** An id, or a filter or a cursor that may hold one. */
export function parseId(what: string): (text: string) => string {
  return (text) => parseText(text, what, 1024);
}

export function parseNodeName(text: string): string {
  return parseText(text, "A node's name");
}

/** It needs a unit: `--every 60` would be milliseconds, which nobody means. */
export function parseInterval(flag: string): (text: string) => Millis {
  return (text) => {
    const millis = parseDuration(text, flag);
    if (millis > 0 && typeof numberIn(text) === "string") return millis;
    throw new UsageError(`${flag} must be above 0 and have a unit, such as "30s", not ${show(text)}.`);
  };
}

/** Gathers a flag that may be repeated. */
export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function parsePairs(texts: string[] = [], flag: string, example: string): [string, string][] {
  const pairs = new Map<string, string>();
  for (const text of texts) {
    const [, name, value] = /^\s*([^=]*?)\s*=\s*(.*?)\s*$/s.exec(text) ?? [];
    if (!name || value === undefined)
      throw new UsageError(`${flag} takes a name and a value, such as ${example}, not ${show(text)}.`);
    if (pairs.has(name)) throw new UsageError(`${flag} names ${show(name)} twice: give it once.`);
    pairs.set(name, value);
  }
  return [...pairs];
}

export function parseResources({ resource, memory }: { resource?: string[]; memory?: string }): Amounts {
  const amounts = parsePairs(resource, "--resource", "gpu=2").map(([name, text]): [string, number] => {
    if (name === CPU) throw new UsageError("--resource cannot set cpu: use --cpus.");
    return [name, parseAmount(name, numberIn(text), `--resource ${name}`)];
  });
  return memory === undefined ? amounts : [...amounts, [MEMORY, parseAmount(MEMORY, memory, "--memory")]];
}
