import { bytesOf, isBinary, toJson } from "../../protocol/json.js";
import { RejectedError } from "../../protocol/errors.js";
import type { Output } from "../../protocol/messages.js";
import { encodeValue } from "../../protocol/values.js";
import type { FileValue } from "../protocol.js";
import type { Workspace } from "./workspace.js";

function jsonOf(value: unknown): Buffer {
  try {
    return Buffer.from(JSON.stringify(toJson(value)));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new RejectedError("The result is too large or too deep for JSON. Return it as bytes.");
  }
}

/** The built-in task behind an answer's `url`: a value as plain bytes or as JSON, and which of the two. */
export function exportValue(workspace: Workspace, value: unknown): (Output | FileValue)[] {
  const [bytes, type] = isBinary(value)
    ? [bytesOf(value) as Uint8Array, "application/octet-stream"]
    : [jsonOf(value), "application/json"];
  const contentType = encodeValue(
    type,
    () => undefined,
    () => "A content type",
  );
  return [workspace.write({ bytes, refs: [] }), { kind: "inline", ...contentType }];
}
