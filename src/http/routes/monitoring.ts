// What monitoring and debugging read.
import { z } from "zod";
import { ConnectionError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { within } from "../../support/time.js";
import { gatherDumps } from "../inspect/dumps.js";
import { scrape } from "../metrics/scrape.js";
import { route } from "../route.js";
import { RANGE_NAMES } from "../../protocol/series.js";
import { QUEUE_PATTERN } from "../../protocol/submissions.js";
import { lastCheck } from "../../store/checks.js";
import { readPoints } from "../inspect/series.js";
import { nodeName, partition } from "./fields.js";

const READY_TIMEOUT: Millis = 900;

export const MONITORING_ROUTES = [
  route("GET /metrics", "view", {
    summary: "Prometheus metrics of the partitions that this replica holds",
    input: z.object({}),
    contentType: "text/plain",
    answer: async (_, { inspector, replica, reply }) => {
      const registry = await scrape(inspector, replica);
      const text = await registry.metrics();
      void reply.type(registry.contentType);
      return text;
    },
  }),
  route("GET /api/series", "view", {
    summary: "The load of the last hour, day or week: of the cluster, a node or a tenant queue",
    input: z.strictObject({
      range: z.enum(RANGE_NAMES).default("hour"),
      node: nodeName.optional(),
      queue: z.string().regex(QUEUE_PATTERN).optional(),
      partition,
    }),
    answer: (filter, { inspector, who }) => readPoints(inspector, filter, who),
  }),
  route("GET /api/check", "admin", {
    summary: "What the last `heddle check` has found",
    answer: async (_, { inspector: { source } }) => ({
      last: source.services ? await lastCheck(source.services.redis, source.cluster) : null,
    }),
  }),
  route("GET /api/dump", "admin", {
    summary: "A debug dump of each replica, as `heddle dump --json` prints them",
    answer: (_, { inspector }) => gatherDumps(inspector),
  }),
];

/** For load balancers and Kubernetes. They need no token, so they say nothing of the cluster. */
export const PROBE_ROUTES = [
  route("GET /healthz", null, {
    summary: "Liveness: the process answers",
    input: z.object({}),
    answer: async () => ({ ok: true as const }),
  }),
  route("GET /readyz", null, {
    summary: "Readiness: Redis answers, whether or not this replica holds a partition",
    input: z.object({}),
    async answer(_, { inspector }) {
      if (await within(READY_TIMEOUT, inspector.source.partitions()).catch(() => undefined))
        return { ok: true as const };
      throw new ConnectionError("Redis does not answer: see this replica's log.");
    },
  }),
];
