// Producers' messages that were refused.
import { z } from "zod";
import { decodeText } from "../../protocol/producer.js";
import { clip } from "../../protocol/thrown.js";
import { LONGEST_PAGE } from "../../protocol/views.js";
import type { DeadLetter, DeadLetters } from "../../store/dead-letters.js";
import { NotFound } from "../errors.js";
import type { DeadLetterRow } from "../responses.js";
import { route } from "../route.js";
import { limit } from "./cluster.js";

const SHOWN_TEXT = 1000;

const id = z.string().regex(/^\d{1,15}-\d{1,15}$/, "expected a dead letter's id");

function textOf(body: DeadLetter["body"]): string | null {
  try {
    return body instanceof Uint8Array ? clip(decodeText(body), SHOWN_TEXT) : null;
  } catch {
    return null;
  }
}

function rowOf({ id, broker, key, reason, body }: DeadLetter): DeadLetterRow {
  const size = body instanceof Uint8Array ? body.length : body.size;
  return { id, at: Number.parseInt(id), broker, key, reason, size, message: textOf(body) };
}

async function need(letters: DeadLetters, id: string): Promise<DeadLetter[]> {
  const found = await letters.page(id, 1, id);
  if (found.length > 0) return found;
  throw new NotFound(`There is no dead letter ${id}: it may have been sent again or discarded. See /api/dead-letters.`);
}

export const DEAD_LETTER_ROUTES = [
  route({
    method: "GET",
    path: "/api/dead-letters",
    role: "admin",
    summary: "A page of refused messages, oldest first",
    input: z.strictObject({
      limit: limit(LONGEST_PAGE, 100),
      after: id.optional().describe("The `next` of the page before."),
    }),
    async answer({ limit, after }, { services }) {
      const found = await (await services.deadLetters()).page(after ? `(${after}` : "-", limit + 1);
      return { rows: found.slice(0, limit).map(rowOf), next: found.length > limit ? found[limit - 1]?.id : null };
    },
  }),
  route({
    method: "POST",
    path: "/api/dead-letters/:id/resend",
    role: "admin",
    summary: "Publishes a dead letter again, on the broker that it came from",
    input: z.strictObject({ id }),
    async answer({ id }, { services }) {
      const letters = await services.deadLetters();
      // The brokers' libraries are slow to load, and an embedded cluster never needs them.
      const { resendLetters } = await import("../../replica/producers/resend.js");
      await resendLetters(services.store, letters, await need(letters, id));
      return { resent: true };
    },
  }),
  route({
    method: "DELETE",
    path: "/api/dead-letters/:id",
    role: "admin",
    summary: "Discards a dead letter",
    input: z.strictObject({ id }),
    async answer({ id }, { services }) {
      const letters = await services.deadLetters();
      await letters.remove(await need(letters, id));
      return { discarded: true };
    },
  }),
];
