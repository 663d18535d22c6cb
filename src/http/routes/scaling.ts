import type { Route } from "../route.js";

export const SCALING_ROUTES: Route[] = [];
