// The fields that several routes take.
import { z } from "zod";
import { TOPICS } from "../../protocol/events.js";
import { NAME_PATTERN } from "../../protocol/ids.js";

export const text = z.string().min(1).max(1024);
export const nodeName = z.string().min(1).max(256);
export const partition = z.string().regex(NAME_PATTERN).optional();
export const after = z.string().max(4096).optional().describe("The `next` of the page before.");

export const limit = (most: number, usual: number): z.ZodDefault<z.ZodCoercedNumber> =>
  z.coerce.number().int().min(1).max(most).default(usual);

export const eventFilter = z.strictObject({
  topic: z.enum(TOPICS),
  job: text.optional(),
  id: text.optional(),
  type: text.optional().describe("One or more, with commas."),
  node: text.optional(),
  search: text.optional().describe("A part of its text, its name or its cause."),
  partition,
});
