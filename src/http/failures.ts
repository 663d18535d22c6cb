// What a caller is told of an error.
import type { FastifyRequest } from "fastify";
import { codeOf, HeddleError, messageOf } from "../protocol/errors.js";
import { formatSize } from "../protocol/units.js";
import { Forbidden, NotFound, OutOfCredit, Unauthorized } from "./errors.js";
import type { Failure } from "./responses.js";
import type { Source } from "./source.js";

function statusOf(error: HeddleError): number {
  if (error instanceof Unauthorized) return 401;
  if (error instanceof Forbidden) return 403;
  if (error instanceof NotFound) return 404;
  if (error instanceof OutOfCredit) return 429;
  return error.code === "CONNECTION" ? 503 : 400;
}

export function failureOf(
  error: unknown,
  { routeOptions }: FastifyRequest,
  { services }: Source,
): { status: number; body: Failure } {
  const failure = (status: number, code: string, message: string): ReturnType<typeof failureOf> => ({
    status,
    body: { error: { code, message } },
  });
  if (error instanceof HeddleError) return failure(statusOf(error), error.code, error.message);
  if (codeOf(error) === "FST_ERR_CTP_INVALID_MEDIA_TYPE")
    return failure(415, "USAGE", `A body must be JSON: send it with "Content-Type: application/json".`);
  if (codeOf(error) === "FST_ERR_CTP_BODY_TOO_LARGE") {
    const remedy = "Pass a message's large data as a $file or an $object, or raise HEDDLE_MAX_MESSAGE_SIZE.";
    return failure(
      413,
      "REJECTED",
      `The body is past the size limit of ${formatSize(routeOptions.bodyLimit)}. ${remedy}`,
    );
  }
  const { statusCode } = error as { statusCode?: number };
  if (statusCode === undefined && services && services.redis.status !== "ready")
    return failure(503, "CONNECTION", "Redis is away: try again.");
  return failure(statusCode ?? 500, "HTTP", messageOf(error));
}
