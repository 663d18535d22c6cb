// What a foreign executor may say. It is checked by hand, since a schema library would slow every executor's start.
import { setField } from "../../../protocol/values/cloning/error-parts.js";
import { clip, show } from "../../../protocol/units.js";
import type { Frame } from "./frames.js";

export const VERSION = 1;
const LONGEST_TRACEBACK = 8000;
const MOST_CAUSES = 16;

export type Outcome =
  | { type: "result"; id: number; value: unknown; bytes: Buffer; changed: Frame["changed"] }
  | { type: "error"; id: number; error: Error; lingers: boolean };

export type ForeignMessage =
  | { type: "hello"; tasks: string[]; keeps: boolean }
  | { type: "other version"; version: number }
  | { type: "progress"; id: number; fraction: number }
  | Outcome;

function field<T>(name: string, value: unknown, isValid: boolean): T {
  if (isValid) return value as T;
  throw new Error(`a message whose ${show(name)} is ${clip(show(value), 80)}`);
}

/** As the cause of a `TaskError`, so that `retryOn` matches its type and its code. */
function readError(json: unknown, depth = 1): Error {
  const { type, message, traceback, code, cause, errors, fields } = Object(json) as Record<string, unknown>;
  const name = field<string>("error.type", type, typeof type === "string" && type !== "");
  const text = field<string>("error.message", message, typeof message === "string");
  const options = cause && depth < MOST_CAUSES ? { cause: readError(cause, depth + 1) } : undefined;
  const members = Array.isArray(errors) && depth < MOST_CAUSES && errors.map((member) => readError(member, depth + 1));
  const error = members ? new AggregateError(members, text, options) : new Error(text, options);
  // A traceback's last lines say the most.
  const stack = typeof traceback === "string" && traceback ? traceback.slice(-LONGEST_TRACEBACK) : `${name}: ${text}`;
  Object.defineProperties(error, { name: { value: name }, stack: { value: stack, writable: true } });
  for (const [key, value] of Object.entries(Object(fields) as object))
    if (!(key in error)) setField(error, [key, value]);
  return typeof code === "string" || typeof code === "number" ? Object.assign(error, { code }) : error;
}

/** Throws what is wrong with it. Unknown fields are ignored. */
export function readMessage({ json, bytes, changed }: Frame): ForeignMessage {
  const { type, version, tasks, fraction } = json;
  const id = (): number => field("id", json.id, Number.isSafeInteger(json.id));
  switch (type) {
    case "hello":
      if (version !== VERSION)
        return { type: "other version", version: field("version", version, typeof version === "number") };
      return {
        type,
        tasks: field("tasks", tasks, Array.isArray(tasks) && tasks.every((each) => typeof each === "string")),
        keeps: json.keeps === true,
      };
    case "progress":
      return {
        type,
        id: id(),
        fraction: field("fraction", fraction, typeof fraction === "number" && fraction >= 0 && fraction <= 1),
      };
    case "result":
      return { type, id: id(), value: json.value ?? null, bytes, changed };
    case "error":
      return { type, id: id(), error: readError(json.error), lingers: json.lingers === true };
    default:
      return field("type", type, false);
  }
}
