import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { FileContent, fileIn, placeAt } from "../../../client/files/placing.js";
import { materialize } from "../../../client/objects/reading.js";
import { RejectedError } from "../../../protocol/errors.js";
import type { Content } from "../../../protocol/frames.js";
import { bytesOf, isBinary, toJson } from "../../../protocol/values/json.js";
import type { Attempt } from "../attempt.js";
import { MadeFile } from "../outputs.js";

function jsonOf(value: unknown): Buffer {
  try {
    return Buffer.from(JSON.stringify(toJson(value)));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new RejectedError("The result is too large or too deep for JSON. Return it as bytes.");
  }
}

/** The task behind an answer's `url`: a value as plain bytes or as JSON, and its content type. */
export async function exportValue(attempt: Attempt): Promise<[MadeFile, string]> {
  const { inputs } = attempt.assignment;
  const path = join(attempt.scratch(), "answer");
  const made = new MadeFile({ path, file: { form: "bytes", name: "answer", isExecutable: false }, isSpare: true });
  const { file, bytes } = fileIn(inputs[0] as Content) ?? {};
  if (file && bytes) {
    await placeAt(attempt, new FileContent(made.source.file, bytes), path, {});
    return [made, file.form === "directory" ? "application/x-tar" : "application/octet-stream"];
  }
  const [value] = await materialize(attempt.scope, inputs, { origin: "argument", files: "bytes", asData: true });
  writeFileSync(path, isBinary(value) ? (bytesOf(value) as Uint8Array) : jsonOf(value));
  return [made, isBinary(value) ? "application/octet-stream" : "application/json"];
}
