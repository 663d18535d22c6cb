import type { Route } from "../route.js";
import { CLUSTER_ROUTES } from "./cluster.js";
import { DEAD_LETTER_ROUTES } from "./dead-letters.js";
import { METRIC_ROUTES } from "./metrics.js";
import { SCALING_ROUTES } from "./scaling.js";

export const ROUTES: Route[] = [...CLUSTER_ROUTES, ...DEAD_LETTER_ROUTES, ...METRIC_ROUTES, ...SCALING_ROUTES];
