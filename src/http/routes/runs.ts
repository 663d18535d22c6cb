// Finding runs, and running them again.
import { z } from "zod";
import { parseMoment } from "../../protocol/dates.js";
import { RUN_STATES } from "../../protocol/runs.js";
import { LONGEST_PAGE } from "../../protocol/views.js";
import { Conflict } from "../errors.js";
import { cancelRun, pauseDeployment, retryPage, retryRun } from "../inspect/run-actions.js";
import { groupFailures, runPage, type RunQuery, viewRun } from "../inspect/runs.js";
import { route } from "../route.js";
import { after, limit, partition, text } from "./fields.js";

const id = text.describe("As /api/runs gives it.");
const moment = text.optional().describe("A time ago, such as 12h, or an ISO date with its zone.");
const force = z.boolean().default(false);

const filter = z.strictObject({
  key: text.optional().describe("A key, or its beginning."),
  task: text.optional(),
  deployment: text.optional(),
  job: text.optional(),
  queue: text.optional().describe("A tenant queue, with those below it."),
  state: z.enum(RUN_STATES).optional(),
  since: moment,
  until: moment,
  error: text.optional().describe("A part of the error's message."),
  cause: text.optional().describe("As /api/failures gives it."),
  partition,
});

function withTimes<Given extends z.infer<typeof filter>>({
  since,
  until,
  ...rest
}: Given): Omit<Given, "since" | "until"> & Pick<RunQuery, "since" | "until"> {
  const parse = (given: string | undefined, what: string): number | undefined =>
    given === undefined ? undefined : parseMoment(given, what, Date.now());
  return { ...rest, since: parse(since, "since"), until: parse(until, "until") };
}

export const RUN_ROUTES = [
  route("GET /api/runs", "view", {
    summary: "A page of runs, newest first: messages, submitted calls, ticks, and other tasks that have failed",
    input: filter.extend({ limit: limit(LONGEST_PAGE, 100), after }),
    answer: (query, { inspector, who }) => runPage(inspector, withTimes(query), who),
  }),
  route("GET /api/failures", "view", {
    summary: "The latest failed runs, grouped by task and cause",
    input: filter.omit({ state: true }),
    answer: (query, { inspector, who }) => groupFailures(inspector, withTimes(query), who),
  }),
  route("GET /api/runs/:id", "view", {
    summary: "A run's record, with its input, result, error, logs and tasks",
    input: z.strictObject({ id }),
    answer: ({ id }, { inspector, who }) => viewRun(inspector, id, who),
  }),
  route("POST /api/runs/:id/retry", "submit", {
    summary: "Runs it again, with the same key and input, on the current version",
    input: z.strictObject({ id, force }),
    async answer({ id, force }, { inspector, who, services }) {
      const { run, refusal } = await retryRun(inspector, id, force, who);
      if (run === null) throw new Conflict(refusal ?? "");
      await services.replicated();
      return { run };
    },
  }),
  route("POST /api/retry", "submit", {
    summary: "Runs a page of those that match again. Without a state, they are the failed ones",
    input: filter.extend({ limit: limit(LONGEST_PAGE, 100), after, force }),
    async answer({ force, ...query }, { inspector, who, services }) {
      const page = await retryPage(inspector, withTimes(query), force, who);
      await services.replicated();
      return page;
    },
  }),
  route("POST /api/runs/:id/cancel", "submit", {
    summary: "Cancels all tasks of a run",
    input: z.strictObject({ id, force }),
    answer: async ({ id, force }, { inspector, who, caller }) => ({
      cancelled: await cancelRun(inspector, await viewRun(inspector, id, who), { force, by: caller.user }, who),
    }),
  }),
  route("POST /api/deployments/:name/pause", "submit", {
    summary: "Has a deployment take no messages and start no runs, or with `undo` go on",
    input: z.strictObject({ name: text, undo: z.boolean().default(false) }),
    async answer({ name, undo }, { inspector, who, services }) {
      const changed = await pauseDeployment(inspector, name, !undo, who);
      await services.replicated();
      return { changed };
    },
  }),
];
