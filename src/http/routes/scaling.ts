// What an autoscaler reads, and the minimum that users ask of it.
import { z } from "zod";
import { DEFAULT_PARTITION, NAME_PATTERN } from "../../protocol/ids.js";
import { MAX_MINIMUM_SHAPES, type Minimum } from "../../protocol/questions.js";
import { RESOURCE_NAME } from "../../protocol/resources.js";
import { LARGEST_MINIMUM, parseMinimum, reportDemand } from "../inspect/demand.js";
import { type Context, route } from "../route.js";

const partition = z.string().regex(NAME_PATTERN).default(DEFAULT_PARTITION);

const shape = z.strictObject({
  count: z.int().min(1).max(LARGEST_MINIMUM),
  cpu: z.number().min(0).optional().describe("Of each. Default: 1."),
  memory: z.union([z.number().min(0), z.string().max(64)]).optional(),
  resources: z.record(z.string(), z.number().min(0)).optional(),
  labels: z.record(z.string(), z.string()).optional(),
  executor: z.string().optional().describe("A type of executor, such as python."),
});

async function setMinimum(
  name: string,
  bundles: Minimum["bundles"],
  { inspector, caller: { user } }: Context,
): Promise<{ user: string; shapes: number }> {
  await inspector.ask(await inspector.partition(name), { op: "minimum", user, bundles }, null);
  return { user, shapes: bundles.length };
}

export const SCALING_ROUTES = [
  route("GET /api/demand", "view", {
    summary: "What more nodes would let run, the minimum, and how long each node has been idle",
    input: z.strictObject({
      partition,
      resource: z.string().regex(RESOURCE_NAME).optional().describe("One that the sums have even while it is 0."),
    }),
    answer: async ({ partition, resource }, { inspector, caller }) =>
      reportDemand(
        await inspector.ask(await inspector.partition(partition), { op: "demand" }, null),
        caller.role === "admin" ? null : caller.user,
        resource ? [resource] : [],
      ),
  }),
  route("PUT /api/demand/minimum", "submit", {
    summary: "Replaces what the caller wants the nodes to be able to hold, used or not",
    input: z.strictObject({ partition, shapes: z.array(shape).max(MAX_MINIMUM_SHAPES) }),
    answer: ({ partition, shapes }, context) =>
      setMinimum(
        partition,
        shapes.map((each, index) => parseMinimum(each, (option) => `shapes[${index}].${option}`)),
        context,
      ),
  }),
  route("DELETE /api/demand/minimum", "submit", {
    summary: "Withdraws the caller's minimum",
    input: z.strictObject({ partition }),
    answer: ({ partition }, context) => setMinimum(partition, [], context),
  }),
];
