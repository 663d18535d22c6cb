// Values as foreign executors see them: JSON with `$` forms, and bytes beside it.
// See docs/reference/executor-protocol.md.
import { types } from "node:util";
import { Ref } from "../../../client/objects/ref.js";
import { partsOf } from "../../../client/objects/handles.js";
import { codecOf } from "../../../protocol/values/cloning/codecs.js";
import { parseDate } from "../../../protocol/dates.js";
import { RejectedError } from "../../../protocol/errors.js";
import { bytesOf, isBinary } from "../../../protocol/values/json.js";
import { numberJson, parseFloatForm } from "../../../protocol/values/numbers.js";
import { clip } from "../../../protocol/units.js";
import { FRAME_LIMIT, tooLarge } from "./frames.js";

/** Python's stack has room for 1,000 calls, and reading a level takes two. */
const MAX_DEPTH = 400;

/** Stores what a result names, and gives what stands for it. */
type Storing = Record<"$file" | "$directory", (path: string) => unknown>;

/** Stands for a value that the foreign process has, until it is released. */
export class KeptValue {
  constructor(
    readonly key: string,
    readonly release: () => void,
  ) {}
}

/** The key of an object whose only key starts with `$`. */
function tagOf(object: object): string | undefined {
  const keys = Object.keys(object);
  return keys.length === 1 && keys[0]?.startsWith("$") ? keys[0] : undefined;
}

function mapValues(entries: Iterable<[string, unknown]>, convert: (value: unknown) => unknown): object {
  return Object.fromEntries(Array.from(entries, ([key, value]) => [key, convert(value)]));
}

export function encodeArguments(args: unknown[]): { json: unknown[]; bytes: Uint8Array[] } {
  const bytes: Uint8Array[] = [];
  const ancestors = new Set<object>();
  let offset = 0;
  // Shared parts are spelled out each time, so a small value can be vast as JSON.
  let left = FRAME_LIMIT;

  function encodeContainer(value: object): object {
    const isRecord = types.isMap(value) && [...value.keys()].every((key) => typeof key === "string");
    if (!isRecord && Symbol.iterator in value) return Array.from(value as Iterable<unknown>, encode);
    const entries = isRecord ? [...(value as Map<string, unknown>)] : Object.entries(value);
    const json = mapValues(
      entries.filter(([, item]) => item !== undefined),
      encode,
    );
    return tagOf(json) ? { $literal: json } : json;
  }

  function encode(value: unknown): unknown {
    if ((left -= 2 + (typeof value === "string" ? value.length : 0)) < 0) throw tooLarge();
    if (typeof value === "bigint") return { $bigint: String(value) };
    // Past this, plain digits would be read as an exact integer.
    if (typeof value === "number")
      return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? numberJson(value) : { $float: String(value) };
    if (typeof value !== "object" || value === null) return value ?? null;
    if (value instanceof KeptValue) return { $kept: value.key };
    const codec = codecOf(Object.getPrototypeOf(value));
    if (codec) return encode(codec.encode(value));
    if (types.isDate(value)) return Number.isNaN(+value) ? null : { $date: value.toISOString() };
    if (isBinary(value)) {
      const part = bytesOf(value) as Uint8Array;
      bytes.push(part);
      offset += part.length;
      return { $bytes: [offset - part.length, part.length] };
    }
    if (types.isBoxedPrimitive(value)) return encode(value.valueOf());
    if (Ref.stateOf(value) || partsOf(value) || types.isRegExp(value) || value instanceof Error) {
      const remedy = Ref.stateOf(value) ? "Pass the ref as an argument of its own, or use all()" : "Pass plain data";
      throw new RejectedError(
        `An argument holds ${clip(String(value), 80)}, which only JavaScript can use. ${remedy}.`,
      );
    }
    if (ancestors.has(value))
      throw new RejectedError("An argument contains itself, which JSON cannot say. Pass a tree.");
    if (ancestors.size >= MAX_DEPTH)
      throw new RejectedError(
        `An argument is nested too deeply for an executor: over ${MAX_DEPTH} levels. Flatten it.`,
      );
    ancestors.add(value);
    const json = encodeContainer(value);
    ancestors.delete(value);
    return json;
  }

  // Without trailing `undefined`s, the function's own defaults apply.
  return { json: args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1).map(encode), bytes };
}

export function decodeResult(json: unknown, bytes: Buffer, storing: Storing): unknown {
  /** Undefined if it is malformed. */
  function decodeTagged(tag: string, content: unknown): unknown {
    if (tag === "$bytes" && Array.isArray(content)) {
      const [offset, length] = content as [number, number];
      const fits =
        [offset, length].every((each) => Number.isInteger(each) && each >= 0) && offset + length <= bytes.length;
      return fits ? bytes.subarray(offset, offset + length) : undefined;
    }
    if (tag === "$literal" && typeof content === "object" && content) return mapValues(Object.entries(content), decode);
    if (typeof content !== "string") return undefined;
    if (tag === "$file" || tag === "$directory") return storing[tag](content);
    if (tag === "$bigint" && /^-?\d+$/.test(content)) return BigInt(content);
    if (tag === "$float") return parseFloatForm(content);
    return tag === "$date" ? parseDate(content) : undefined;
  }

  function decode(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(decode);
    const tag = tagOf(value);
    const decoded = tag ? decodeTagged(tag, Reflect.get(value, tag)) : mapValues(Object.entries(value), decode);
    if (decoded !== undefined) return decoded;
    throw new RejectedError(
      `The result holds ${clip(JSON.stringify(value), 80)}, which is no valid $ form. For data with such a key, wrap it in "$literal".`,
    );
  }

  try {
    return decode(json);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new RejectedError("The result is nested too deeply to be read. Flatten it, or return it as bytes or a file.");
  }
}
