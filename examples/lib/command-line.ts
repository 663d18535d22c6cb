import { parseArgs } from "node:util";
import { UsageError } from "heddle";

/** The program's arguments. A `numbers` flag takes a number, and a `switches` flag takes nothing. */
export function readCommandLine(usage: string, numbers: string[], switches: string[] = []) {
  const options = Object.fromEntries(numbers.map((name) => [name, { type: "string" as const }]));
  const { values, positionals, tokens } = parseArgs({ options, strict: false, tokens: true });
  const misuse = (problem: string) => new UsageError(`${problem} (usage: ${usage}).`);

  for (const token of tokens) {
    if (token.kind !== "option" || numbers.includes(token.name)) continue;
    if (!switches.includes(token.name)) throw misuse(`Unknown flag ${token.rawName}`);
    if (token.inlineValue) throw misuse(`${token.rawName} takes no value`);
  }
  if (positionals.length > 1) throw misuse(`Unexpected argument "${positionals[1]}"`);

  function number(name: string): number | undefined {
    const text = values[name];
    if (text === undefined) return undefined;
    if (typeof text !== "string" || text.trim() === "") throw misuse(`--${name} needs a number`);
    const value = Number(text);
    if (Number.isFinite(value) && value >= 0) return value;
    throw new UsageError(`--${name} must be a number, 0 or more, not "${text}".`);
  }

  return { argument: positionals[0], number, has: (name: string) => name in values, misuse };
}
