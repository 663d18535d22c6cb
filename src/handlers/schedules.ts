// Calls that a cron expression repeats. A tick and its task are one commit, so a failover cannot fire it twice.
import { nextTick } from "../protocol/cron.js";
import { RejectedError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Request } from "../protocol/requests.js";
import { show } from "../protocol/units.js";
import { accountPinning, scoped, setDue, unscoped } from "../state/durable.js";
import type { Schedule } from "../state/durable.js";
import { canonical, isSettled } from "../state/objects.js";
import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { memoryRefusal } from "./callers.js";
import { useCode } from "./code.js";
import type { Outbox } from "./outbox.js";
import { asOne, queueJob, startTask, unpin } from "./standing.js";
import type { TaskParts } from "./submit.js";
import { addTicket } from "./tickets.js";

/** Replaces the schedule of that name, if there is one. Gives its next tick. */
export function onSchedule(
  tables: Tables,
  from: Job,
  { name, timetable, spec }: Extract<Request, { op: "schedule" }>,
  { args, inputs, refs }: TaskParts,
  out: Outbox,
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
    kind: "schedule",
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
  accountPinning(tables, schedule, 1);
  onUnschedule(tables, id, out);
  setDue(tables, tables.schedules.add(schedule), due);
  return due;
}

export function onUnschedule(tables: Tables, id: string, out: Outbox): boolean {
  const schedule = tables.schedules.get(id);
  if (!schedule) return false;
  tables.schedules.delete(schedule);
  unpin(tables, schedule, out);
  return true;
}

/** Ticks that were missed while no replica ran fire as one. */
export function fire(tables: Tables, schedule: Schedule, out: Outbox): void {
  const { id, job, spec, timetable, args, inputs, refs } = schedule;
  const [queue, name] = unscoped(id);
  const key = `${name}@${new Date(schedule.due as Millis).toISOString()}`;
  setDue(tables, schedule, nextTick(timetable, tables.now));
  tables.schedules.touch(schedule);

  const last = schedule.last === null ? undefined : tables.tickets.get(schedule.last);
  const overlaps = timetable.overlap === "skip" && last && !isSettled(canonical(last.result));
  const obstacle = overlaps ? "Its last run has not ended." : memoryRefusal(tables, job);
  if (obstacle) return out.event(overlaps ? "info" : "warn", `Schedule ${show(name)} skips a tick. ${obstacle}`);
  const result = asOne(tables, job, startTask(tables, job, spec, { args, inputs, refs, until: null }, out), out);
  schedule.last = addTicket(
    tables,
    scoped(queue, key),
    job,
    { fingerprint: spec.name, ttl: timetable.ttl, result },
    out,
  ).id;
}
