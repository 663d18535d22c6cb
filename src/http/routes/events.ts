import { z } from "zod";
import { streamEvents } from "../live.js";
import { route } from "../route.js";
import { eventFilter } from "./cluster.js";

export const EVENT_ROUTES = [
  route({
    method: "GET",
    path: "/api/events/:topic",
    role: "view",
    summary: "A topic's events as they happen, as server-sent events",
    input: eventFilter.extend({
      after: z.coerce.number().int().min(0).optional().describe("A cursor; Last-Event-ID comes first. Default: now."),
    }),
    contentType: "text/event-stream",
    answer: streamEvents,
  }),
];
