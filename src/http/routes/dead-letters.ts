// Producers' messages that were refused.
import { z } from "zod";
import { ALL_LISTS } from "../../protocol/lists.js";
import { decodeText } from "../../protocol/text.js";
import { clip } from "../../protocol/units.js";
import { type DeadLetterRow, LONGEST_PAGE } from "../../protocol/views.js";
import type { DeadLetter, DeadLetters } from "../../store/dead-letters.js";
import { NotFound } from "../errors.js";
import { route } from "../route.js";
import { limit } from "./fields.js";
import type { RouteServices } from "../services.js";

const SHOWN_TEXT = 1000;
const WHOLE_TEXT = 1_000_000;

const id = z.string().regex(/^\d{1,15}-\d{1,15}$/, "expected a dead letter's id");

function textOf(body: DeadLetter["body"], most = SHOWN_TEXT): string | null {
  try {
    return body instanceof Uint8Array ? clip(decodeText(body), most) : null;
  } catch {
    return null;
  }
}

function rowOf({ id, broker, key, reason, body }: DeadLetter): DeadLetterRow {
  const size = body instanceof Uint8Array ? body.length : body.size;
  return { id, at: Number.parseInt(id), broker, key, reason, size, message: textOf(body) };
}

const search = z.string().min(1).max(1024).optional().describe("A part of its key, its reason or a small body.");

async function matching(letters: DeadLetters, part = "", limit = Infinity, after?: string): Promise<DeadLetter[]> {
  const found: DeadLetter[] = [];
  for await (const letter of letters.all(after)) {
    const texts = [letter.key, letter.reason, textOf(letter.body, Infinity)];
    if (texts.some((text) => text?.toLowerCase().includes(part.toLowerCase())) && found.push(letter) === limit) break;
  }
  return found;
}

/** The brokers' libraries are slow to load, and an embedded cluster never needs them. */
async function resend(services: RouteServices, letters: DeadLetters, some: DeadLetter[]): Promise<void> {
  await (await import("../../replica/producers/resend.js")).resendLetters(services.store, letters, some);
}

async function need(letters: DeadLetters, id: string): Promise<DeadLetter[]> {
  const found = await letters.page(id, 1, id);
  if (found.length > 0) return found;
  throw new NotFound(`There is no dead letter ${id}: it may have been sent again or discarded. See /api/dead-letters.`);
}

export const DEAD_LETTER_ROUTES = [
  route("GET /api/dead-letters", "admin", {
    summary: `A page of ${ALL_LISTS["dead-letters"].description}`,
    input: z.strictObject({
      limit: limit(LONGEST_PAGE, 100),
      after: id.optional().describe("The `next` of the page before."),
      search,
    }),
    async answer({ limit, after, search }, { services }) {
      const found = await matching(await services.deadLetters(), search, limit + 1, after);
      return {
        rows: found.slice(0, limit).map(rowOf),
        next: found.length > limit ? (found[limit - 1]?.id ?? null) : null,
      };
    },
  }),
  route("GET /api/dead-letters/:id", "admin", {
    summary: "A dead letter with its body, up to a million characters",
    input: z.strictObject({ id }),
    async answer({ id }, { services }) {
      const letters = await services.deadLetters();
      const [letter] = (await need(letters, id)) as [DeadLetter];
      return { ...rowOf(letter), message: textOf(await letters.bodyOf(letter), WHOLE_TEXT) };
    },
  }),
  route("POST /api/dead-letters/clear", "admin", {
    summary: "Publishes all dead letters that match again, or discards them",
    input: z.strictObject({ action: z.enum(["resend", "discard"]), search }),
    async answer({ action, search }, { services }) {
      const letters = await services.deadLetters();
      const found = await matching(letters, search);
      await (action === "resend" ? resend(services, letters, found) : letters.remove(found));
      return { count: found.length };
    },
  }),
  route("POST /api/dead-letters/:id/resend", "admin", {
    summary: "Publishes a dead letter again, on the broker that it came from",
    input: z.strictObject({ id }),
    async answer({ id }, { services }) {
      const letters = await services.deadLetters();
      await resend(services, letters, await need(letters, id));
      return { resent: true as const };
    },
  }),
  route("DELETE /api/dead-letters/:id", "admin", {
    summary: "Discards a dead letter",
    input: z.strictObject({ id }),
    async answer({ id }, { services }) {
      const letters = await services.deadLetters();
      await letters.remove(await need(letters, id));
      return { discarded: true as const };
    },
  }),
];
