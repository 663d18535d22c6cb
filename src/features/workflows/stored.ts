import type { StoredForm } from "../../handlers/feature.js";
import type { JobId, Millis, ObjectId, TaskId } from "../../protocol/ids.js";
import { pin } from "../../state/claims.js";
import { idsOf, NONE } from "../../state/lists.js";
import { needObjects } from "../../state/objects.js";
import { need } from "../../state/table.js";
import { accountEntry, indexSpares, placeOf } from "./journal.js";
import { indexMail } from "./mail.js";
import { type EntryRow, indexRun, linkToParent, type MailRow, newRun, type Run, type WorkflowTables } from "./state.js";

type StoredRun = [
  job: JobId,
  address: string,
  parent: string | null,
  task: TaskId | null,
  blamed: string | null,
  cancel: Run["cancel"],
  waits: [until: Millis | null, objects: ObjectId[], mail: string[]] | null,
];

export const storedRun: StoredForm<WorkflowTables, Run, StoredRun> = {
  store: ({ job, address, parent, task, blamed, cancel, waits }) => [
    job,
    address,
    parent,
    task?.id ?? null,
    blamed,
    cancel,
    waits && [waits.until, idsOf(waits.objects), waits.mail],
  ],
  load(tables, id, [job, address, parent, taskId, blamed, cancel, stored]) {
    const task = taskId && need(tables.tasks, taskId, "task");
    const waits = stored && { until: stored[0], objects: needObjects(tables, stored[1]), mail: stored[2] };
    indexRun(tables, tables.journals.restore(newRun({ id, job, address, parent, task, blamed, cancel, waits })));
    pin(waits?.objects ?? NONE, 1);
  },
  pins: ({ waits }) => waits?.objects ?? NONE,
};

type StoredEntry = [
  name: string,
  kind: EntryRow["kind"],
  bytes: Uint8Array | null,
  objects: ObjectId[],
  at: Millis,
  isSpare: boolean,
];

export const storedEntry: StoredForm<WorkflowTables, EntryRow, StoredEntry> = {
  store: ({ name, kind, bytes, objects, at, isSpare }) => [name, kind, bytes, idsOf(objects), at, isSpare],
  load(tables, id, [name, kind, bytes, objects, at, isSpare]) {
    const row = tables.entries.restore({ id, name, kind, bytes, objects: needObjects(tables, objects), at, isSpare });
    accountEntry(tables, need(tables.journals, placeOf(row)[0], "run"), row, 1);
  },
  pins: ({ objects }) => objects,
};

type StoredMail = [
  address: string,
  serial: number,
  name: string,
  given: string | null,
  bytes: Uint8Array | null,
  due: Millis,
];

export const storedMail: StoredForm<WorkflowTables, MailRow, StoredMail> = {
  store: ({ address, serial, name, given, bytes, due }) => [address, serial, name, given, bytes, due],
  load: (tables, id, [address, serial, name, given, bytes, due]) =>
    void tables.mail.restore({ id, address, serial, name, given, bytes, due }),
};

export function linkLoaded(tables: WorkflowTables): void {
  for (const run of tables.journals.values()) {
    linkToParent(tables, run);
    indexSpares(run);
  }
  for (const row of [...tables.mail.values()].sort((a, b) => a.serial - b.serial)) indexMail(tables, row);
}
