// Reads the address of a message that is too large to parse.
import { LONGEST_KEY } from "../../protocol/submissions.js";
import { endOfString } from "../../protocol/values/numbers.js";

const WANTED = new Set(['"key"', '"replyTo"']);
/** Enough for the longest key, even if each of its characters is written as an escape. */
const LONGEST_TEXT = 6 * (LONGEST_KEY + 2);

function readStart(text: string, from: number, to: number): unknown {
  if (to - from <= LONGEST_TEXT) return JSON.parse(text.slice(from, to));
  const whole = /^"(?:[^\\]|\\u.{4}|\\[^u])*/.exec(text.slice(from, from + LONGEST_TEXT));
  return JSON.parse(`${whole?.[0]}"`);
}

/** The `key` and `replyTo` of a JSON object, if they are text; of a long one only the start. It builds nothing else. */
export function skimFields(text: string): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  let [depth, name, isValue] = [0, "", false];
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      const end = endOfString(text, at);
      if (depth === 1 && !isValue) name = text.slice(at, end);
      else if (depth === 1 && WANTED.has(name)) fields[name.slice(1, -1)] = readStart(text, at, end);
      at = end - 1;
    } else if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
    else if (depth === 1 && (char === ":" || char === ",")) isValue = char === ":";
  }
  return fields;
}
