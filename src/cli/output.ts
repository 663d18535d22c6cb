// What a command prints for a person or for a program.
import { printableJson } from "../support/printable.js";

/** `data` under `--json`, and else the text. */
export function printOutcome(json: boolean | undefined, data: unknown, text: () => string): void {
  console.log(json ? printableJson(data) : text());
}

export function printJsonLine(data: unknown): void {
  console.log(printableJson(data, 0));
}

/** Ends the process even if a library has left a socket open, but not before standard output is written. */
export function exit(code: number | void): void {
  process.stdout.write("", () => process.exit(code ?? 0));
}
