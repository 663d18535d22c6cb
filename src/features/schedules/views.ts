import type { Lister } from "../../handlers/listers.js";
import type { Rows } from "../../protocol/lists.js";
import { unscoped } from "../../state/scopes.js";
import type { Schedule, ScheduleTables } from "./state.js";

export const scheduleList: Lister<ScheduleTables, Schedule, Rows["schedules"]> = {
  items: (tables) => tables.schedules.values(),
  row: (_, { id, job, spec, timetable: { cron, tz, overlap }, due }) => ({
    name: unscoped(id)[1],
    job: job.id,
    queue: job.profile.queue,
    task: spec.name,
    cron,
    tz,
    overlap,
    next: due,
  }),
  facets: (_, { id, job }) => ({ id, name: unscoped(id)[1], job }),
};
