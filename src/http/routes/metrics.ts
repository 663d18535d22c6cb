import type { Route } from "../route.js";

export const METRIC_ROUTES: Route[] = [];
