// Submitting to a deployment, and reading a key's answer.
import { z } from "zod";
import { LONGEST_KEY } from "../../protocol/submissions.js";
import { UsageError } from "../../protocol/errors.js";
import { type Millis, NAME_PATTERN } from "../../protocol/ids.js";
import { messageJsonSchema } from "../../protocol/producers/producer-schema.js";
import { formatDuration, parseDuration } from "../../protocol/units.js";
import { follow } from "./follow.js";
import { result, submit } from "./submit.js";
import { route } from "../route.js";

const LONGEST_WAIT: Millis = 300_000;

const wait = z
  .string()
  .max(64)
  .optional()
  .describe("How long to wait for the answer, such as 30s; up to 5m. Work that has not ended by then gives 202.");

const ofKey = z.strictObject({
  deployment: z.string().regex(NAME_PATTERN, "expected a deployment's name"),
  key: z.string().min(1).max(LONGEST_KEY),
});

function parseWait(text = "0"): Millis {
  const millis = parseDuration(text, "wait");
  if (millis <= LONGEST_WAIT) return millis;
  throw new UsageError(`wait must be at most ${formatDuration(LONGEST_WAIT)}: ask again after that.`);
}

export const PRODUCER_ROUTES = [
  route("POST /api/submit", "submit", {
    summary: "Takes a producer's message, and gives its key with its state or its answer",
    input: z.strictObject({ wait }),
    body: messageJsonSchema,
    answer: ({ wait }, context) => submit(parseWait(wait), context),
  }),
  route("GET /api/results/:deployment/:key", "view", {
    summary: "A key's answer, or its state while its work has not ended",
    input: ofKey.extend({ wait }),
    answer: ({ deployment, key, wait }, context) => result(deployment, key, parseWait(wait), context),
  }),
  route("GET /api/follow/:deployment/:key", "view", {
    summary: "What a key's task emits, and then its answer, as server-sent events",
    input: ofKey.extend({
      after: z.string().max(256).optional().describe("A cursor; Last-Event-ID comes first. Default: from the first."),
    }),
    contentType: "text/event-stream",
    answer: ({ deployment, key, after }, context) => follow(deployment, key, after, context),
  }),
];
