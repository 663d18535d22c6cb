// Tells the errors of S3 that pass from those that do not, as its list of error responses does.
import { messageOf } from "../../protocol/errors.js";

interface S3Error extends Error {
  $metadata?: { httpStatusCode?: number };
  $response?: { headers?: Record<string, string | undefined> };
}

/** Their status blames the request, but the same request may succeed the next time. */
const PASSING = new Set([
  "RequestTimeout",
  // Damaged on the way.
  "BadDigest",
  "XAmzContentChecksumMismatch",
  "IncompleteBody",
  // The SDK renews its credentials, and corrects its clock.
  "ExpiredToken",
  "TokenRefreshRequired",
  "RequestTimeTooSkewed",
  // Another request for the same name is under way.
  "OperationAborted",
  "ConditionalRequestConflict",
]);

export function statusOf(error: unknown): number | undefined {
  return (error as S3Error).$metadata?.httpStatusCode;
}

/** Whether S3 has answered, and would answer the same again. */
export function isRefusal(error: unknown): boolean {
  const status = statusOf(error) ?? 0;
  if (PASSING.has((error as Error).name) || [307, 408, 429].includes(status)) return false;
  return status === 501 || (status >= 300 && status < 500);
}

/** The SDK's words for silence, and for an answer without a body, say nothing. */
export function causeOf(error: unknown): unknown {
  if ((error as Error).name === "AbortError") return new Error("it does not answer");
  const status = statusOf(error);
  return status && /^Unknown/.test(messageOf(error)) ? new Error(`HTTP ${status}`) : error;
}

/** What to do, if the request went to another region than its bucket's. */
export function regionRemedy(error: unknown): string | undefined {
  const region = (error as S3Error).$response?.headers?.["x-amz-bucket-region"];
  if (region && [301, 400].includes(statusOf(error) ?? 0))
    return `the bucket is in ${region}, so set AWS_REGION to that`;
  return statusOf(error) === 301 ? "set AWS_REGION to the bucket's region" : undefined;
}
