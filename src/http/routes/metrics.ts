// What monitoring and debugging read.
import { z } from "zod";
import { gatherDumps } from "../dumps.js";
import { scrape } from "../metrics/scrape.js";
import { route } from "../route.js";
import type { Route } from "../route.js";

export const METRIC_ROUTES: Route[] = [
  route({
    method: "GET",
    path: "/metrics",
    role: "view",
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
  route({
    method: "GET",
    path: "/api/dump",
    role: "admin",
    summary: "A debug dump of each replica, as `heddle dump --json` prints them",
    input: z.strictObject({}),
    answer: (_, { inspector }) => gatherDumps(inspector),
  }),
];
