import { type Command, Option } from "commander";
import { parseText } from "../protocol/checks.js";
import { parseQueue } from "../protocol/submissions.js";
import { UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { type Amounts, CPU, MEMORY, parseAmount } from "../protocol/resources.js";
import { isAmount, numberIn, parseInterval, show } from "../protocol/units.js";
import { LOG_LEVELS } from "../support/log.js";
import { parseName } from "../config/settings.js";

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

export function intervalOf(flag: string): (text: string) => Millis {
  return (text) => parseInterval(text, flag);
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

export interface AmountFlags {
  cpus?: number;
  memory?: string;
  resource?: string[];
  label?: string[];
}

/** All but the CPUs. */
export function parseResources({ resource, memory }: AmountFlags): Amounts {
  const amounts = parsePairs(resource, "--resource", "gpu=2").map(([name, text]): [string, number] => {
    if (name === CPU) throw new UsageError("--resource cannot set cpu: use --cpus.");
    return [name, parseAmount(name, numberIn(text), `--resource ${name}`)];
  });
  return memory === undefined ? amounts : [...amounts, [MEMORY, parseAmount(MEMORY, memory, "--memory")]];
}

export function withDaemonFlags(command: Command): Command {
  return command
    .option("--ready-file <file>", "write this file once it is ready")
    .option("--log-file <file>", "append the log here instead of to standard error")
    .addOption(new Option("--log-level <level>", "the least that is logged").choices(LOG_LEVELS).default("info"));
}
