// Calls that a cron expression repeats.
import type { Feature } from "../../handlers/feature.js";
import { outliving, standingParts } from "../../handlers/standing.js";
import { scoped } from "../../state/scopes.js";
import { onSchedule, onUnschedule } from "./handlers.js";
import { ScheduleState, storedSchedule, type ScheduleTables } from "./state.js";
import { scheduleList } from "./views.js";

export const schedules: Feature<ScheduleState, ScheduleTables> = {
  name: "schedules",
  needs: ["runs", "submissions"],
  state: () => new ScheduleState(),
  tables: { schedules: storedSchedule },
  requests: {
    schedule(tables, caller, request, out) {
      const parts = standingParts(tables, caller, request.spec, request.call);
      return outliving(tables, parts, () => onSchedule(tables, caller.job, request, parts, out));
    },
    unschedule: (tables, { job }, { name }, out) => onUnschedule(tables, scoped(job.profile.queue, name), out),
  },
  lists: { schedules: scheduleList },
  hooks: { tick: ({ ticks, schedules }) => ticks.dropVoid(schedules) },
  dueAt: ({ ticks }) => ticks.next,
  *check(tables) {
    for (const { id, job, spec } of tables.schedules.values())
      if (!tables.jobs.holds(job) || !job.code.has(spec.code)) yield `Schedule ${id} has lost its code.`;
  },
};
