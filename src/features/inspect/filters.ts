// What the filters of a list mean, for the tables and the history alike.
import { isPattern, matches } from "../../protocol/paths.js";

function fitsPieces([first = "", ...rest]: string[], name: string): boolean {
  const last = rest.pop() ?? "";
  let at = name.startsWith(first) ? first.length : -1;
  for (const piece of rest) {
    const found = at < 0 ? -1 : name.indexOf(piece, at);
    at = found < 0 ? -1 : found + piece.length;
  }
  return at >= 0 && name.slice(at).endsWith(last);
}

/** A part of the name, in any letter case. A `*` stands for any text, but in a target's path for one level. */
export function hasName(wanted: string | undefined, name: string, isPath = false): boolean {
  if (!wanted) return true;
  if (!isPattern(wanted)) return name.toLowerCase().includes(wanted.toLowerCase());
  return isPath ? matches(wanted, name) : fitsPieces(wanted.toLowerCase().split("*"), name.toLowerCase());
}

export function isInQueue(wanted: string | undefined, queue: string | undefined): boolean {
  return wanted === undefined || `${queue}.`.startsWith(`${wanted}.`);
}
