// The schemas that larger ones are made of. Only replicas load this module.
import { z } from "zod";
import { RESOURCE_NAME } from "../resources.js";

export { z };

function pairs<Value>(name: z.ZodString, value: z.ZodType<Value>): z.ZodType<[string, Value][]> {
  return z
    .array(z.tuple([name, value]))
    .max(256)
    .refine((list) => new Map(list).size === list.length, "a name is repeated") as z.ZodType<[string, Value][]>;
}

export const count = z.int().min(0);
export const millis = z.number().min(0);
export const name = z.string().min(1).max(256);
export const amounts = pairs(z.string().regex(RESOURCE_NAME), count);
export const labels = pairs(name, z.string().max(1024));

/** A duration or a size as a producer writes it. */
export function numberOrText(message?: string): z.ZodType<number | string> {
  return z.union([z.number().min(0), z.string().max(64)], message);
}

export const duration = numberOrText('expected milliseconds or a duration such as "30s"');
