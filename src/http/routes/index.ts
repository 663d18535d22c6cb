import { openApi } from "../openapi.js";
import { route, type Route } from "../route.js";
import { CLUSTER_ROUTES } from "./cluster.js";
import { DEAD_LETTER_ROUTES } from "./dead-letters.js";
import { EVENT_ROUTES } from "./events.js";
import { EXECUTOR_ROUTES } from "./executors.js";
import { MONITORING_ROUTES, PROBE_ROUTES } from "./monitoring.js";
import { PRODUCER_ROUTES } from "./producers.js";
import { SCALING_ROUTES } from "./scaling.js";
import { RUN_ROUTES } from "./runs.js";

export const ROUTES: Route[] = [
  ...CLUSTER_ROUTES,
  ...RUN_ROUTES,
  ...EVENT_ROUTES,
  ...EXECUTOR_ROUTES,
  ...PRODUCER_ROUTES,
  ...DEAD_LETTER_ROUTES,
  ...MONITORING_ROUTES,
  ...SCALING_ROUTES,
  ...PROBE_ROUTES,
  route("GET /api/openapi.json", "view", {
    summary: "This document",
    answer: async (): Promise<{ openapi: string }> => openApi(ROUTES),
  }),
];
