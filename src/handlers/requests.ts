// What user code asks of the core and waits for.
import { HeddleError, RejectedError } from "../protocol/errors.js";
import type { MessageOf } from "../protocol/messages.js";
import { UNREPLICATED_OPS, type Response } from "../protocol/requests.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { addHolder } from "../state/objects.js";
import type { Tables } from "../state/tables.js";
import type { Caller } from "./callers.js";
import { handlerIn } from "./feature-set.js";
import { onSecureRequest } from "./locals.js";
import type { StepOutput } from "./step-output.js";

export function onRequest(
  tables: Tables,
  caller: Caller,
  { request, body }: MessageOf<"request">,
  out: StepOutput,
): void {
  const { holder } = caller;
  try {
    const refusal = tables.hooks.checkRequest(tables, body, caller);
    if (refusal) throw new RejectedError(refusal);
    const outcome =
      body.op === "secure"
        ? onSecureRequest(tables, body, out)
        : handlerIn(tables.features.requests, body.op)(tables, caller, body, out, request);
    if (outcome === undefined) return;
    const isObject = typeof outcome === "object" && outcome !== null && "kind" in outcome && outcome.kind === "object";
    if (isObject) addHolder(tables, holder, outcome);
    const response = isObject ? outcome.id : (outcome as Response);
    const length =
      response instanceof Uint8Array ? response.length : Array.isArray(response) ? 32 * response.length : 0;
    const lasting = !UNREPLICATED_OPS.has(body.op) && { awaitsReplicas: true as const };
    out.answer(holder, { type: "response", request, response, error: null, ...lasting }, RECORD_WEIGHT + length);
  } catch (error) {
    // Every check comes before the first change.
    if (!(error instanceof HeddleError)) throw error;
    out.answer(holder, {
      type: "response",
      request,
      response: null,
      error: { code: error.code, message: error.message },
    });
  }
}
