// Takes the values of `fromNode` out of what executors print and throw.
import { inspect, types } from "node:util";
import { deserialize, serialize } from "node:v8";
import type { Environment } from "../config/settings.js";
import type { AttemptFailure, ClientMessage } from "../protocol/messages.js";
import type { Report } from "./protocol.js";

const MASK = "[secret]";
/** Output is cut into lines and pieces, and errors are clipped, so this much of a secret is hidden wherever it is. */
const RUN = 12;
/** Each run covers a whole block that starts at a multiple of this, so only those places need a look. */
const BLOCK = RUN / 2;
/** A shorter line of a secret, such as a brace, says nothing. */
const SHORTEST_LINE = 4;
/** Less would be found by chance in other encoded data. */
const SHORTEST_ENCODED = 8;

/** In an executor: the values of its variables that came from `fromNode`. */
export function ownSecrets(env: Environment): string[] {
  return (env.HEDDLE_SECRET_NAMES?.split(",") ?? []).map((name) => env[name] ?? "");
}

/** As in an `Authorization: Basic` header, where it may start at any of three places in a group of base64. */
function encodedFormsOf(secret: string): string[] {
  const bytes = Buffer.from(secret.trim());
  const groups = [0, 1, 2].map((from) => bytes.subarray(from, bytes.length - ((bytes.length - from) % 3)));
  const forms = [bytes, ...groups].flatMap((each) => [each.toString("base64"), each.toString("base64url")]);
  return [...forms, bytes.toString("hex")].filter(({ length }) => length >= SHORTEST_ENCODED);
}

/** How a secret looks once it is quoted, encoded, put in an address or split into lines. */
function formsOf(secret: string): string[] {
  const quoted = [JSON.stringify(secret), inspect(secret, { breakLength: Infinity, maxStringLength: null })];
  const lines = secret.split("\n").map((line) => line.trim());
  return [
    secret,
    encodeURIComponent(secret),
    ...encodedFormsOf(secret),
    ...quoted.map((text) => text.slice(1, -1)),
    ...lines.filter((line) => line.length >= SHORTEST_LINE || line === secret.trim()),
  ].filter(Boolean);
}

function piecesOf(texts: string[], length: number): Set<string> {
  const pieces = new Set<string>();
  for (const text of texts) for (let at = 0; at + length <= text.length; at++) pieces.add(text.slice(at, at + length));
  return pieces;
}

export class Secrets {
  private readonly short: string[];
  private readonly runs: Set<string>;
  private readonly blocks: Set<string>;

  constructor(values: string[]) {
    const forms = [...new Set(values.flatMap(formsOf))];
    this.short = forms.filter(({ length }) => length < RUN);
    this.runs = piecesOf(forms, RUN);
    this.blocks = piecesOf(forms, BLOCK);
  }

  readonly hide = (text: string): string => {
    let hidden = "";
    let end = -1;
    for (const [from, to] of this.find(text).sort(([a], [b]) => a - b)) {
      if (from > end) hidden += text.slice(Math.max(0, end), from) + MASK;
      end = Math.max(end, to);
    }
    return end < 0 ? text : hidden + text.slice(end);
  };

  readonly hideIn = (report: Report): Report => {
    if (report.type === "log" || report.type === "late") return { ...report, text: this.hide(report.text) };
    if (report.type === "say") return { ...report, messages: report.messages.map(this.hideInMessage) };
    return report.type === "failed" || report.type === "lingering" ? this.hideInFailure(report) : report;
  };

  private readonly hideInMessage = (message: ClientMessage): ClientMessage =>
    message.type === "batched"
      ? { ...message, results: message.results.map((each) => ("failure" in each ? this.hideInFailure(each) : each)) }
      : message;

  private hideInFailure<Failed extends { failure: AttemptFailure }>(failed: Failed): Failed {
    const { failure } = failed;
    const { message, cause } = failure.error;
    const error = { ...failure.error, message: this.hide(message), ...(cause && { cause: this.hideInCause(cause) }) };
    return { ...failed, failure: { ...failure, error, names: failure.names.map(this.hide) } };
  }

  /** Whether the report passes on a small value that has one. Such a value stays as it is, but is shown to nobody. */
  readonly isInValueOf = (report: Report): boolean => {
    const parts = report.type === "finished" ? report.outputs : report.type === "say" ? report.messages : [];
    // Without its zeros, V8's text of two bytes a character reads as ASCII.
    const has = (bytes: Uint8Array): boolean =>
      this.find(Buffer.from(bytes).toString().replaceAll("\0", "")).length > 0;
    const search = (part: unknown): boolean =>
      part instanceof Uint8Array ? has(part) : typeof part === "object" && Object.values(part ?? {}).some(search);
    return search(parts);
  };

  private find(text: string): [from: number, to: number][] {
    const spans: [number, number][] = [];
    for (const form of this.short)
      for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) spans.push([at, at + form.length]);
    for (let block = 0; this.runs.size > 0 && block + BLOCK <= text.length; block += BLOCK) {
      if (!this.blocks.has(text.slice(block, block + BLOCK))) continue;
      for (let at = Math.max(0, block - BLOCK + 1); at <= block; at++)
        if (this.runs.has(text.slice(at, at + RUN))) spans.push([at, at + RUN]);
    }
    return spans;
  }

  /** The keys of the chain's links are heddle's own, and stay. A cause that cannot be read is left out. */
  private hideInCause(cause: Uint8Array): Uint8Array | undefined {
    try {
      const chain = deserialize(Buffer.from(cause)) as Record<string, unknown>[];
      const seen = new Set<object>();
      for (const link of chain) for (const key of Object.keys(link)) link[key] = this.scrub(link[key], seen);
      return serialize(chain);
    } catch {
      return undefined;
    }
  }

  /** Changes containers in place. Anything else that has a secret becomes its hidden text, or the bytes of that. */
  private scrub(value: unknown, seen: Set<object>): unknown {
    if (typeof value === "string") return this.hide(value);
    if (typeof value !== "object" || value === null || seen.has(value)) return value;
    if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) {
      const view = ArrayBuffer.isView(value) ? value : new Uint8Array(value);
      const text = Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString();
      return this.hide(text) === text ? value : Buffer.from(this.hide(text));
    }
    if (types.isRegExp(value) || types.isStringObject(value))
      return this.hide(String(value)) === String(value) ? value : this.hide(String(value));
    seen.add(value);
    if (types.isMap(value) || types.isSet(value)) {
      const entries = [...value.entries()];
      value.clear();
      for (const [key, item] of entries) {
        if (types.isMap(value)) value.set(this.scrub(key, seen), this.scrub(item, seen));
        else value.add(this.scrub(item, seen));
      }
    }
    const isError = types.isNativeError(value);
    for (const key of isError ? Object.getOwnPropertyNames(value) : Object.keys(value)) {
      const item = this.scrub(Reflect.get(value, key), seen);
      const name = isError || (Array.isArray(value) && /^\d+$/.test(key)) ? key : this.hide(key);
      if (name !== key) Reflect.deleteProperty(value, key);
      Reflect.set(value, name, item);
    }
    return value;
  }
}
