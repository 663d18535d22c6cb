import { z } from "zod";
import { route } from "../route.js";
import type { Route } from "../route.js";
import { CLUSTER_ROUTES } from "./cluster.js";
import { DEAD_LETTER_ROUTES } from "./dead-letters.js";
import { EVENT_ROUTES } from "./events.js";
import { EXECUTOR_ROUTES } from "./executors.js";
import { METRIC_ROUTES } from "./metrics.js";
import { PROBE_ROUTES } from "./probes.js";
import { PRODUCER_ROUTES } from "./producers.js";
import { SCALING_ROUTES } from "./scaling.js";

export const ROUTES: Route[] = [
  ...CLUSTER_ROUTES,
  ...EVENT_ROUTES,
  ...EXECUTOR_ROUTES,
  ...PRODUCER_ROUTES,
  ...DEAD_LETTER_ROUTES,
  ...METRIC_ROUTES,
  ...SCALING_ROUTES,
  ...PROBE_ROUTES,
  route({
    method: "GET",
    path: "/api/openapi.json",
    role: "view",
    summary: "This document",
    input: z.strictObject({}),
    answer: async (): Promise<object> => (await import("../openapi.js")).openApi(ROUTES),
  }),
];
