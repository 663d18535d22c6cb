// Drivers' batches are trusted, and any RabbitMQ account that may publish can reach their queue. So each is signed.
import { createHmac, timingSafeEqual } from "node:crypto";

export const SIGNATURE_HEADER = "x-heddle-signature";

export function signBatch(partition: string, envelope: Uint8Array, secret: string): string {
  return createHmac("sha256", secret).update(`${SIGNATURE_HEADER} ${partition} `).update(envelope).digest("base64url");
}

export function isSignature(given: unknown, expected: string): boolean {
  if (typeof given !== "string") return false;
  const [actual, wanted] = [Buffer.from(given), Buffer.from(expected)];
  return actual.length === wanted.length && timingSafeEqual(actual, wanted);
}
