// For load balancers and Kubernetes. They need no token, so they say nothing of the cluster.
import { z } from "zod";
import { ConnectionError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { within } from "../../support/time.js";
import { route } from "../route.js";

const PATIENCE: Millis = 900;

export const PROBE_ROUTES = [
  route({
    method: "GET",
    path: "/healthz",
    role: null,
    summary: "Liveness: the process answers",
    input: z.object({}),
    answer: async () => ({ ok: true }),
  }),
  route({
    method: "GET",
    path: "/readyz",
    role: null,
    summary: "Readiness: Redis answers, whether or not this replica holds a partition",
    input: z.object({}),
    async answer(_, { inspector }) {
      if (await within(PATIENCE, inspector.source.partitions()).catch(() => undefined)) return { ok: true };
      throw new ConnectionError("Redis does not answer: see this replica's log.");
    },
  }),
];
