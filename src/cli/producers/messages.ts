// What `heddle submit` is given, as messages. All are checked before any is sent.
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { messageOf, RejectedError, UsageError } from "../../protocol/errors.js";
import { checkSize, decodeText, parseJson, parseMessage } from "../../protocol/producer.js";

export interface MessageFlags {
  deployment?: string;
  key?: string;
  ttl?: string;
  retry?: boolean;
}

export interface Outgoing {
  /** Where it came from, to start a sentence about it. */
  origin: string;
  json: Record<string, unknown>;
  deployment: string;
  version: string | null;
  tasks: string[];
}

type Found = [origin: string, json: unknown];

function at<T>(origin: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof RejectedError ? new UsageError(`${origin}${error.message} Nothing was sent.`) : error;
  }
}

function jsonOr<T>(text: string, or: T): unknown {
  try {
    return JSON.parse(text) as unknown;
  } catch {
    return or;
  }
}

/** One JSON value, which may be an array of messages; or one message on each line. */
function split(name: string, text: string): Found[] {
  const whole = jsonOr(text, undefined);
  if (Array.isArray(whole)) return whole.map((json, index) => [`${name}, message ${index + 1}: `, json]);
  if (whole !== undefined) return [[`${name}: `, whole]];
  const lines = text
    .split(/\r\n?|\n/)
    .map((line, index): [string, string] => [`${name}, line ${index + 1}: `, line.trim()]);
  const filled = lines.filter(([, line]) => line !== "");
  // A first line that only opens a value starts one broken document, not JSON Lines.
  if (/^[[{]$/.test(filled[0]?.[1] ?? "")) at(`${name}: `, () => parseJson(text));
  return filled.map(([origin, line]) => [origin, at(origin, () => parseJson(line))]);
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
    at(`${name}: `, () => decodeText(bytes)),
  );
  if (found.length === 0) throw new UsageError(`${name} has no message: write one JSON object on each line.`);
  return found;
}

function fromWords([deployment, task, ...args]: string[]): Found[] {
  const parse = (word: string, index: number): unknown =>
    // What looks like an object or a list was meant as one.
    /^\s*[[{]/.test(word) ? at(`Argument ${index + 1}: `, () => parseJson(word)) : jsonOr(word, word);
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
      const { deployment, version, steps } = parseMessage(json);
      checkSize(Buffer.byteLength(JSON.stringify(json)), sizeLimit);
      return { origin, json, deployment, version, tasks: steps.map(({ task }) => task) };
    }),
  );
}
