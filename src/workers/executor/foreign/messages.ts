// What a foreign executor may say. It is checked by hand, since a schema library would slow every executor's start.
import { clip } from "../../../protocol/thrown.js";
import { show } from "../../../protocol/units.js";
import type { Frame } from "./frames.js";

export const VERSION = 1;
const LONGEST_TRACEBACK = 8000;
const MOST_CAUSES = 16;

export type Outcome =
  { type: "result"; id: number; value: unknown; bytes: Buffer } | { type: "error"; id: number; error: Error };

export type Said =
  | { type: "hello"; tasks: string[] }
  | { type: "other version"; version: number }
  | { type: "progress"; id: number; fraction: number }
  | Outcome;

function field<T>(name: string, value: unknown, isValid: boolean): T {
  if (isValid) return value as T;
  throw new Error(`a message whose ${show(name)} is ${clip(show(value), 80)}`);
}

/** As the cause of a `TaskError`, so that `retryOn` matches its type and its code. */
function readError(json: unknown, depth = 1): Error {
  const { type, message, traceback, code, cause } = Object(json) as Record<string, unknown>;
  const name = field<string>("error.type", type, typeof type === "string" && type !== "");
  const text = field<string>("error.message", message, typeof message === "string");
  const error = new Error(text, cause && depth < MOST_CAUSES ? { cause: readError(cause, depth + 1) } : undefined);
  // A traceback's last lines say the most.
  const stack = typeof traceback === "string" && traceback ? traceback.slice(-LONGEST_TRACEBACK) : `${name}: ${text}`;
  Object.defineProperties(error, { name: { value: name }, stack: { value: stack, writable: true } });
  return typeof code === "string" || typeof code === "number" ? Object.assign(error, { code }) : error;
}

/** Throws what is wrong with it. Unknown fields are ignored. */
export function readMessage({ json, bytes }: Frame): Said {
  const { type, version, tasks, fraction } = json;
  const id = (): number => field("id", json.id, Number.isSafeInteger(json.id));
  switch (type) {
    case "hello":
      if (version !== VERSION)
        return { type: "other version", version: field("version", version, typeof version === "number") };
      return {
        type,
        tasks: field("tasks", tasks, Array.isArray(tasks) && tasks.every((each) => typeof each === "string")),
      };
    case "progress":
      return {
        type,
        id: id(),
        fraction: field("fraction", fraction, typeof fraction === "number" && fraction >= 0 && fraction <= 1),
      };
    case "result":
      return { type, id: id(), value: json.value ?? null, bytes };
    case "error":
      return { type, id: id(), error: readError(json.error) };
    default:
      return field("type", type, false);
  }
}
