// Carries the user that RabbitMQ validated through a second publish, whose own `userId` could only be heddle's.
import { createHmac } from "node:crypto";
import { isSignature } from "../../broker/signature.js";
import type { Original } from "../../protocol/submissions.js";

export const SEAL_HEADER = "x-heddle-user";

/** It covers the reply address too, so a seal that someone has seen cannot fetch them the answer. */
export function sealOf({ body, messageId, replyTo }: Original, user: string, secret: string): string {
  const terms = JSON.stringify([SEAL_HEADER, user, messageId, replyTo?.queue, replyTo?.correlationId]);
  return `${createHmac("sha256", secret).update(terms).update(body).digest("base64url")} ${user}`;
}

/** Its user; undefined unless this cluster made it for this message. */
export function openSeal(seal: unknown, original: Original, secret: string): string | undefined {
  if (typeof seal !== "string") return undefined;
  const user = seal.slice(seal.indexOf(" ") + 1);
  return isSignature(seal, sealOf(original, user, secret)) ? user : undefined;
}
