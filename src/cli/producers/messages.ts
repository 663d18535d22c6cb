// What `heddle submit` is given, as messages. All are checked before any is sent.
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { Outgoing } from "../../cluster/admin/messages.js";
import { messageOf, RejectedError, UsageError } from "../../protocol/errors.js";
import { stringifyExactly } from "../../protocol/values/numbers.js";
import {
  checkNumbers,
  checkSize,
  messageText,
  parseExactly,
  parseJson,
  parseMessage,
} from "../../protocol/producers/producer.js";

export interface MessageFlags {
  deployment?: string;
  key?: string;
  ttl?: string;
  retry?: boolean;
}

type Found = [origin: string, json: unknown];

function at<T>(origin: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof RejectedError ? new UsageError(`${origin}${error.message} Nothing was sent.`) : error;
  }
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text) as unknown;
  } catch {
    return undefined;
  }
}

/** One JSON value, which may be an array of messages; or one message on each line. */
function split(name: string, text: string): Found[] {
  const whole = jsonIn(text);
  if (whole !== undefined) at(`${name}: `, () => checkNumbers(text));
  if (Array.isArray(whole)) return whole.map((json, index) => [`${name}, message ${index + 1}: `, json]);
  if (whole !== undefined) return [[`${name}: `, whole]];
  const lines = text
    .split(/\r\n?|\n/)
    .map((line, index): [string, string] => [`${name}, line ${index + 1}: `, line.trim()]);
  const filled = lines.filter(([, line]) => line !== "");
  // A first line that only opens a value starts one broken document, not JSON Lines.
  if (/^[[{]$/.test(filled[0]?.[1] ?? "")) at(`${name}: `, () => parseJson(text));
  return filled.map(([origin, line]) => [origin, at(origin, () => parseExactly(line))]);
}

async function fromFile(file: string): Promise<Found[]> {
  const name = file === "-" ? "Standard input" : file;
  let bytes: Buffer;
  try {
    bytes = file === "-" ? await buffer(process.stdin) : readFileSync(file);
  } catch (error) {
    throw new UsageError(`Cannot read ${file} (${messageOf(error)}): give a file, or a deployment and a task.`);
  }
  const found = split(
    name,
    at(`${name}: `, () => messageText(bytes)),
  );
  if (found.length === 0) throw new UsageError(`${name} has no message: write one JSON object on each line.`);
  return found;
}

/** A word of the command line is JSON or else text. What looks like an object or a list was meant as one. */
export function readWord(word: string, origin: string, path: (string | number)[]): unknown {
  return /^\s*[[{]/.test(word) || jsonIn(word) !== undefined ? at(origin, () => parseExactly(word, path)) : word;
}

function fromWords([deployment, task, ...args]: string[]): Found[] {
  const parse = (word: string, index: number): unknown => readWord(word, `Argument ${index + 1}: `, ["args", index]);
  return [["", { deployment, task, args: args.map(parse) }]];
}

export async function readMessages(words: string[], flags: MessageFlags, sizeLimit: number): Promise<Outgoing[]> {
  if (words.length === 0 && process.stdin.isTTY)
    throw new UsageError("Give a deployment and a task, or a file of messages.");
  const found = words.length > 1 ? fromWords(words) : await fromFile(words[0] ?? "-");
  if (flags.key !== undefined && found.length > 1)
    throw new UsageError("--key is for one message: give each its own key in the file.");
  const { deployment, key, ttl, retry } = flags;
  const defaults = Object.entries({ deployment, key, ttl, retry }).filter(([, value]) => value !== undefined);
  return found.map(([origin, given]) =>
    at(origin, () => {
      const isObject = typeof given === "object" && given !== null && !Array.isArray(given);
      const json = (isObject ? { ...Object.fromEntries(defaults), ...given } : given) as Outgoing["json"];
      const { deployment, version, steps, send } = parseMessage(json);
      checkSize(Buffer.byteLength(stringifyExactly(json)), sizeLimit);
      return { origin, json, deployment, version, tasks: send ? [] : steps.map(({ task }) => task) };
    }),
  );
}
