// The producer's message. Its JSON Schema is made from these validators.
import { z } from "zod";
import { LONGEST_KEY } from "./durable.js";
import { NAME_PATTERN } from "./ids.js";

export const MAX_GRAPH_TASKS = 10_000;

const duration = z.union([z.number().min(0), z.string().max(64)], 'expected milliseconds or a duration such as "30s"');
const name = z.string().min(1).max(200);

const options = z
  .strictObject({
    cpu: z.number().min(0),
    memory: z.union([z.number().min(0), z.string().max(64)], 'expected bytes or a size such as "512Mi"'),
    resources: z.record(z.string(), z.number().min(0)),
    labels: z.record(z.string(), z.string()),
    retries: z.int().min(0),
    retryOn: z.union(
      [z.boolean(), z.array(z.union([name, z.number()]))],
      "expected true, or a list of names and codes",
    ),
    backoff: z.union(
      [duration, z.strictObject({ initial: duration, max: duration }).partial()],
      "expected a duration, or initial and max",
    ),
    timeout: duration,
    priority: z.number(),
    durable: z.boolean(),
    concurrency: z.int().min(1),
    target: z.union([z.string(), z.array(z.string())], "expected a target's path, or a list of them"),
    uses: z.record(z.string(), z.union([z.number().min(0), z.string().max(64)])),
    killOrphansAfter: duration,
    delay: z.union(
      [duration, z.strictObject({ $date: z.iso.datetime({ offset: true }) })],
      "expected a duration or a $date",
    ),
  })
  .partial()
  .describe("Replaces the options with which the task was declared.");

const stepFields = {
  task: name.describe("The name of one of the deployment's tasks."),
  args: z
    .array(z.unknown())
    .optional()
    .describe(
      "Any JSON. An object whose only key is $bytes, $date, $bigint, $object, $task, $file or $literal is special.",
    ),
  options: options.optional(),
};

const common = {
  $schema: z.string().optional(),
  deployment: z
    .string()
    .regex(NAME_PATTERN, "expected a deployment's name")
    .describe("As given to heddle deploy --name."),
  version: z
    .string()
    .regex(/^[0-9a-f]{6,64}$/, "expected six or more digits of a version")
    .optional()
    .describe("Default: the current one."),
  key: z
    .string()
    .min(1)
    .max(LONGEST_KEY)
    .optional()
    .describe("Messages with the same key run once, and all get the answer."),
  ttl: duration.optional().describe("How long the key lasts after its work has ended. Default: a day."),
  retry: z.boolean().optional().describe("Runs a key that has failed again."),
  replyTo: z
    .string()
    .regex(
      /^(?!(submit|batches)$|node-|holding-)\w[\w ./-]{0,127}$/,
      "expected the name of a BullMQ queue that is not heddle's own",
    )
    .optional()
    .describe("The BullMQ queue for the answer, under the cluster's prefix."),
  traceparent: z.unknown().optional().describe("W3C Trace Context, as text. One that is malformed is ignored."),
  tracestate: z.unknown().optional().describe("It goes with traceparent."),
};

export const step = z.strictObject(stepFields);
export const singleMessage = z.strictObject({ ...common, ...stepFields });
export const graphMessage = z.strictObject({
  ...common,
  tasks: z.record(z.string(), step).describe('Tasks by label. One names another\'s result as { "$task": label }.'),
  result: z
    .string()
    .optional()
    .describe("The label whose result is the answer. Default: the only task that no other needs."),
});
export const replyQueue = common.replyTo;

export function messageJsonSchema(): object {
  return z.toJSONSchema(z.union([singleMessage, graphMessage]).meta({ title: "A message for heddle" }));
}
