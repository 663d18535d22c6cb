// What a run says of itself, and what others send to it.
import type { Caller } from "../../handlers/callers.js";
import type { QuestionOf } from "../../handlers/feature.js";
import { Forbidden, orRejected } from "../../handlers/questions.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { onSubmit } from "../../handlers/submit.js";
import type { Grants } from "../../protocol/access.js";
import { RejectedError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { MessageOf } from "../../protocol/messages.js";
import type { Answers } from "../../protocol/questions.js";
import type { RequestOf } from "../../protocol/requests.js";
import { MIB } from "../../protocol/units.js";
import type { JournalPage } from "../../protocol/workflows.js";
import { NONE } from "../../state/lists.js";
import type { ObjectRecord } from "../../state/records.js";
import { addEntry, pageOf } from "./journal.js";
import { send, takeMail } from "./mail.js";
import type { Run, WorkflowTables } from "./state.js";
import { setWaits } from "./waiting.js";

function runOf(tables: WorkflowTables, { task }: Caller): Run | undefined {
  return task ? tables.runOfTask.get(task.id) : undefined;
}

function known(tables: WorkflowTables, ids: ObjectId[]): readonly ObjectRecord[] {
  return ids.length === 0 ? NONE : ids.flatMap((id) => tables.objects.get(id) ?? []);
}

export function onRecord(tables: WorkflowTables, caller: Caller, message: MessageOf<"record">, out: StepOutput): void {
  const { entry, submit, takes } = message;
  const run = runOf(tables, caller);
  if (!run?.task) return;
  const { task, cancel } = run;
  if (submit) {
    tables.calling = { run, name: entry.name };
    onSubmit(tables, caller, { type: "submit", ...submit }, out);
    tables.calling = null;
  }
  addEntry(tables, run, entry, known(tables, entry.refs), out);
  if (takes) takeMail(tables, takes);
  // Its retries are for crashes in a row.
  if (task.tries.charged > 0) tables.tasks.edit(task).tries = { ...task.tries, charged: 0 };
  if (cancel && entry.kind === "cancel") tables.journals.edit(run).cancel = { ...cancel, isThrown: true };
}

export function onSuspend(
  tables: WorkflowTables,
  caller: Caller,
  { waits }: MessageOf<"suspend">,
  out: StepOutput,
): void {
  const run = runOf(tables, caller);
  const until = waits.wait === null ? null : tables.now + waits.wait;
  if (run) setWaits(tables, run, { until, objects: known(tables, waits.objects), mail: waits.mail }, out);
}

export function onBlame(tables: WorkflowTables, caller: Caller, { name }: MessageOf<"blame">): void {
  const run = runOf(tables, caller);
  if (run) tables.journals.edit(run).blamed = name;
}

export function onJournal(
  tables: WorkflowTables,
  caller: Caller,
  { from }: RequestOf<"journal">,
  out: StepOutput,
): JournalPage {
  const run = runOf(tables, caller);
  if (!run) throw new RejectedError("Only a workflow has a journal.");
  const { weight, ...page } = pageOf(run, from, MIB);
  out.weight += weight;
  return page;
}

export function onSendRequest(
  tables: WorkflowTables,
  { job }: Caller,
  request: RequestOf<"send">,
  out: StepOutput,
): boolean {
  return send(tables, job.profile.queue, request, out);
}

export function onSendQuestion(
  tables: WorkflowTables,
  question: QuestionOf<"send">,
  grants: Grants | null,
  out: StepOutput,
): Answers["send"] {
  if (grants) throw new Forbidden("Only an administrator may send to any key. Submit a message with `send` instead.");
  return orRejected(() => send(tables, question.queue, question, out));
}
