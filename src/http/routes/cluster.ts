// What the cluster does, and why.
import { z } from "zod";
import { LIST_NAMES, LISTS } from "../../protocol/lists.js";
import { LONGEST_PAGE } from "../../protocol/views.js";
import { cancelId, explainId, viewJob } from "../inspect/by-id.js";
import { historyPage, listPage } from "../inspect/lists.js";
import { tellNodes } from "../inspect/nodes.js";
import { route } from "../route.js";
import { chromeTrace, readTimeline } from "../inspect/timeline.js";
import { QUEUE_PATTERN } from "../../protocol/submissions.js";
import { sendTo } from "../inspect/send.js";
import { after, eventFilter, limit, nodeName, partition, text } from "./fields.js";

const id = text.describe("As the lists give it.");
const MOST_SPANS = 100_000;

const filter = z.strictObject({
  job: text.optional(),
  name: text.optional().describe("A part of the name, or a pattern with *."),
  state: text.optional(),
  node: text.optional(),
  queue: text.optional().describe("A tenant queue, with those below it."),
  partition,
  limit: limit(LONGEST_PAGE, 100),
  after,
});

export const CLUSTER_ROUTES = [
  route("GET /api/me", "view", {
    summary: "Who the caller is, and which cluster this is",
    answer: async (_, { caller, inspector: { source } }) => ({
      ...caller,
      cluster: source.cluster,
      isEmbedded: !source.services,
    }),
  }),
  route("GET /api/status", "view", {
    summary: "Nodes, jobs, queues and counts, as `heddle status --json` prints them",
    answer: (_, { inspector, who }) => inspector.status(who),
  }),
  ...LIST_NAMES.map((list) =>
    route(`GET /api/${list}`, "view", {
      summary: `A page of ${LISTS[list].description}`,
      input: filter.extend({ state: text.optional().meta({ examples: LISTS[list].states }) }),
      answer: (options, { inspector, who }) => listPage(inspector, list, options, who),
    }),
  ),
  route("GET /api/jobs/:id", "view", {
    summary: "A job's progress by task name, and its graph",
    input: z.strictObject({ id }),
    answer: ({ id }, { inspector, who }) => viewJob(inspector, id, who),
  }),
  route("GET /api/jobs/:id/trace", "view", {
    summary: "A job's timeline as a Chrome trace, which Perfetto opens",
    input: z.strictObject({ id }),
    answer: async ({ id }, { inspector, who }) =>
      chromeTrace(await readTimeline(inspector, { job: id, limit: MOST_SPANS }, who)),
  }),
  route("GET /api/timeline", "view", {
    summary: "The latest attempts of a job or a partition, by node",
    input: z.strictObject({
      job: id.optional(),
      node: text.optional(),
      search: text.optional(),
      partition,
      limit: limit(MOST_SPANS, 2000),
    }),
    answer: (options, { inspector, who }) => readTimeline(inspector, options, who),
  }),
  route("GET /api/explain/:id", "view", {
    summary: "Why a task waits, where it ran and what became of it; or who holds an object",
    input: z.strictObject({ id }),
    answer: ({ id }, { inspector, who }) => explainId(inspector, id, who),
  }),
  route("GET /api/history/:topic", "view", {
    summary: "A page of past events, newest first. Tasks' output is the topic `logs`",
    input: eventFilter.extend({ limit: limit(LONGEST_PAGE, 100), before: z.coerce.number().int().min(0).optional() }),
    answer: ({ topic, ...options }, { inspector, who }) => historyPage(inspector, topic, options, who),
  }),
  route("POST /api/cancel/:id", "submit", {
    summary: "Cancels a job or a task with its descendants, or kills an actor",
    input: z.strictObject({ id, force: z.boolean().default(false) }),
    answer: async ({ id, force }, { inspector, who, caller }) => ({
      cancelled: await cancelId(inspector, { id, force, by: caller.user }, who),
    }),
  }),
  route("POST /api/send", "admin", {
    summary: "Sends a message to the workflow that has a key, in a deployment or a tenant queue",
    input: z.strictObject({
      key: text,
      name: text,
      value: z.unknown().optional(),
      id: text.optional(),
      deployment: partition,
      queue: z.string().regex(QUEUE_PATTERN).optional(),
      partition,
    }),
    async answer(input, { inspector, services }) {
      const sent = await sendTo(inspector, input);
      await services.replicated();
      return { sent };
    },
  }),
  route("POST /api/nodes/:name/drain", "admin", {
    summary: "Gives a node no new work, or with `undo` work again",
    input: z.strictObject({ name: nodeName, undo: z.boolean().default(false) }),
    answer: ({ name, undo }, { inspector }) => tellNodes(inspector.source, name, { op: "drain", isDrained: !undo }),
  }),
];
