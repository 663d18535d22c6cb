import type { StoredForm } from "../../handlers/feature.js";
import type { JobId, Millis, ObjectId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Timetable } from "../../protocol/submissions.js";
import { accountClaim, claimOfPlan } from "../../state/claims.js";
import { Deadlines } from "../../state/deadlines.js";
import { idsOf } from "../../state/lists.js";
import { needObjects } from "../../state/objects.js";
import type { Job, ObjectRecord } from "../../state/records.js";
import { need, Table } from "../../state/table.js";
import type { SubmissionTables } from "../submissions/state.js";

export interface Schedule {
  readonly id: string;
  readonly job: Job;
  readonly timetable: Timetable;
  readonly spec: TaskSpec;
  readonly args: Uint8Array | null;
  readonly inputs: readonly ObjectRecord[];
  readonly refs: readonly ObjectRecord[];
  /** Its next tick. */
  readonly due: Millis | null;
  /** The id of its last run's ticket. */
  readonly last: string | null;
}

export class ScheduleState {
  readonly schedules = new Table<string, Schedule>();
  readonly ticks = new Deadlines<Schedule>();
}

export type ScheduleTables = SubmissionTables & ScheduleState;

export type StoredSchedule = [
  job: JobId,
  timetable: Timetable,
  spec: TaskSpec,
  args: Uint8Array | null,
  inputs: ObjectId[],
  refs: ObjectId[],
  due: Millis | null,
  last: string | null,
];

export const storedSchedule: StoredForm<ScheduleTables, Schedule, StoredSchedule> = {
  store: (row) => [
    row.job.id,
    row.timetable,
    row.spec,
    row.args,
    idsOf(row.inputs),
    idsOf(row.refs),
    row.due,
    row.last,
  ],
  load(tables, id, [job, timetable, spec, args, inputs, refs, due, last]) {
    const named = {
      job: need(tables.jobs, job, "job"),
      inputs: needObjects(tables, inputs),
      refs: needObjects(tables, refs),
    };
    const schedule = tables.schedules.restore({ id, timetable, spec, args, ...named, due, last });
    accountClaim(tables, claimOfPlan(schedule), 1);
    tables.ticks.add(schedule);
  },
  pins: (row) => claimOfPlan(row).objects,
};
