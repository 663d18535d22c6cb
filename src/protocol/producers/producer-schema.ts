// The producer's message. Its JSON Schema is made from these validators.
import { z } from "zod";
import { LONGEST_KEY } from "../submissions.js";
import { NAME_PATTERN } from "../ids.js";
import { optionSchemas } from "../options.js";
import * as primitives from "../wire/primitives.js";

export const MAX_GRAPH_TASKS = 10_000;
/** The names of heddle's own queues on either broker, after the cluster's prefix. */
const OWN_NAMES = "(submit|batches)$|node-|holding-";
export const OWN_QUEUE = new RegExp(`^(${OWN_NAMES})`);

const name = z.string().min(1).max(200);

const options = z
  .strictObject(optionSchemas("json", primitives))
  .partial()
  .describe("Replaces the options with which the task was declared.");

const stepFields = {
  task: name.describe("The name of one of the deployment's tasks."),
  args: z
    .array(z.unknown())
    .optional()
    .describe(
      "Any JSON. An object whose only key is $bytes, $date, $bigint, $float, $object, $task, $file or $literal is special.",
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
  ttl: primitives.duration.optional().describe("How long the key lasts after its work has ended. Default: a day."),
  retry: z.boolean().optional().describe("Runs a key that has failed again."),
  replyTo: z
    .string()
    .regex(
      new RegExp(`^(?!${OWN_NAMES})\\w[\\w ./-]{0,127}$`),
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
export const sendMessage = z.strictObject({
  $schema: common.$schema,
  deployment: common.deployment,
  key: z.string().min(1).max(LONGEST_KEY).describe("That of the message that starts the workflow."),
  send: name.describe("The name that the workflow gives to receive()."),
  value: z.unknown().optional().describe("Any JSON, with $bytes, $date, $bigint, $float and $literal."),
  id: z.string().min(1).max(LONGEST_KEY).optional().describe("A second message with this id does not count."),
  replyTo: common.replyTo,
  traceparent: common.traceparent,
  tracestate: common.tracestate,
});
export const replyQueue = common.replyTo;

export function messageJsonSchema(): object {
  return z.toJSONSchema(z.union([singleMessage, graphMessage, sendMessage]).meta({ title: "A message for heddle" }));
}
