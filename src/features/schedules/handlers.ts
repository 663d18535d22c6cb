// A tick and its task are one commit, so a failover cannot fire it twice.
import { memoryRefusal } from "../../handlers/callers.js";
import { useCode } from "../../handlers/code.js";
import { asOne, dropClaim, queueJob, startTask } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { TaskParts } from "../../handlers/submit.js";
import { nextTick } from "../../protocol/cron.js";
import { RejectedError } from "../../protocol/errors.js";
import type { Millis, TaskId } from "../../protocol/ids.js";
import type { RequestOf } from "../../protocol/requests.js";
import { show } from "../../protocol/units.js";
import { accountClaim, claimOfPlan } from "../../state/claims.js";
import { canonical, isSettled } from "../../state/objects.js";
import type { Job, ObjectRecord } from "../../state/records.js";
import { scoped, unscoped } from "../../state/scopes.js";
import { openRecord } from "../runs/recording.js";
import { addTicket } from "../submissions/tickets.js";
import type { Schedule, ScheduleTables } from "./state.js";

/** Replaces the schedule of that name, if there is one. Gives its next tick. */
export function onSchedule(
  tables: ScheduleTables,
  from: Job,
  { name, timetable, spec }: RequestOf<"schedule">,
  { args, inputs, refs }: TaskParts,
  out: StepOutput,
): Millis {
  if (spec.group) throw new RejectedError("A scheduled task cannot run in a placement group: leave its option out.");
  const id = scoped(from.profile.queue, name);
  const earlier = tables.schedules.get(id);
  // A program that sets its schedules at every start must not skip a tick that is due.
  const isSame = earlier?.timetable.cron === timetable.cron && earlier.timetable.tz === timetable.tz;
  const due = (isSame ? earlier.due : null) ?? nextTick(timetable, tables.now);
  if (due === null)
    throw new RejectedError(`The cron expression ${show(timetable.cron)} has no tick to come: correct its date.`);
  const job = queueJob(tables, from);
  const schedule: Schedule = {
    id,
    job,
    timetable,
    spec,
    args,
    inputs,
    refs,
    due,
    last: earlier?.last ?? null,
  };
  useCode(tables, job, spec.code);
  accountClaim(tables, claimOfPlan(schedule), 1);
  onUnschedule(tables, id, out);
  tables.ticks.add(tables.schedules.add(schedule));
  return due;
}

export function onUnschedule(tables: ScheduleTables, id: string, out: StepOutput): boolean {
  const schedule = tables.schedules.get(id);
  if (!schedule) return false;
  tables.schedules.delete(schedule);
  dropClaim(tables, claimOfPlan(schedule), out);
  return true;
}

/** Ticks that were missed while no replica ran fire as one. */
function fire(tables: ScheduleTables, schedule: Schedule, out: StepOutput): void {
  const { id, job, spec, timetable, args, inputs, refs } = schedule;
  const [queue, name] = unscoped(id);
  const key = `${name}@${new Date(schedule.due as Millis).toISOString()}`;
  const row = tables.schedules.edit(schedule);
  row.due = nextTick(timetable, tables.now);
  tables.ticks.add(schedule);

  const last = schedule.last === null ? undefined : tables.tickets.get(schedule.last);
  const overlaps = timetable.overlap === "skip" && last && !isSettled(canonical(last.result));
  const obstacle = overlaps ? "Its last run has not ended." : memoryRefusal(tables, job);
  if (obstacle) return out.log(overlaps ? "info" : "warn", `Schedule ${show(name)} skips a tick. ${obstacle}`);
  const outputs = startTask(tables, job, spec, { args, inputs, refs, until: null, ticket: scoped(queue, key) }, out);
  const result = asOne(tables, job, outputs, out);
  const parts = { fingerprint: spec.name, use: null, run: 1, ttl: timetable.ttl, result };
  const keyOwners: [string, TaskId][] = [["", (outputs[0] as ObjectRecord).id]];
  openRecord(tables, key, result, [(outputs[0] as ObjectRecord).id], { kind: "tick" });
  row.last = addTicket(tables, scoped(queue, key), job, { ...parts, keyOwners }, out).id;
}

export function fireSchedules(tables: ScheduleTables, out: StepOutput, spend: () => boolean): void {
  for (const schedule of tables.ticks.takeDue(tables.now, spend))
    if (tables.schedules.holds(schedule)) fire(tables, schedule, out);
}
