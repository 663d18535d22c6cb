// Tasks with a journal, which run again from the top after a crash or a long wait, and repeat nothing that it has.
import type { Feature } from "../../handlers/feature.js";
import { onBlame, onJournal, onRecord, onSendQuestion, onSendRequest, onSuspend } from "./requests.js";
import { cancelRun, closeRun, describeRun, isKept, openRun } from "./runs.js";
import { WorkflowState, type WorkflowTables } from "./state.js";
import { linkLoaded, storedEntry, storedMail, storedRun } from "./stored.js";
import { isSuspended, setWaits, suspend, watchWaits } from "./waiting.js";

export const workflows: Feature<WorkflowState, WorkflowTables> = {
  name: "workflows",
  needs: ["submissions"],
  state: () => new WorkflowState(),
  tables: { journals: storedRun, entries: storedEntry, mail: storedMail },
  messages: { record: onRecord, suspend: onSuspend, blame: onBlame },
  requests: { journal: onJournal, send: onSendRequest },
  questions: { send: onSendQuestion },
  hooks: {
    taskAdded: openRun,
    taskMoved(tables, task) {
      if (task.spec.task.isWorkflow && task.state.kind === "finished") closeRun(tables, task);
    },
    assigning(tables, { task }, assignment, describer, out) {
      const run = task.spec.task.isWorkflow && tables.runOfTask.get(task.id);
      if (!run) return;
      setWaits(tables, run, null, out);
      describeRun(tables, run, assignment, describer);
    },
    takeCancel: cancelRun,
    takeSuspension: suspend,
    tick: ({ mailExpiries, mail }) => mailExpiries.dropVoid(mail),
  },
  dueAt: ({ endedRuns, mailExpiries, now }) => (endedRuns.size > 0 ? now : mailExpiries.next),
  load: linkLoaded,
  *resume(tables, out) {
    for (const run of tables.journals.values())
      yield !run.task ? void tables.endedRuns.add(run) : isSuspended(run) ? watchWaits(tables, run, out) : undefined;
  },
  *check(tables, atRest) {
    for (const run of tables.journals.values()) {
      if (run.task && !tables.tasks.holds(run.task)) yield `Run ${run.id} has lost its task.`;
      if (atRest && !isKept(tables, run) && !tables.endedRuns.has(run))
        yield `Run ${run.id} is over, yet its journal is kept.`;
    }
    for (const { id, spec, state } of tables.tasks.values())
      if (spec.task.isWorkflow && state.kind !== "finished" && !tables.runOfTask.has(id))
        yield `Workflow ${id} has no journal.`;
  },
};
