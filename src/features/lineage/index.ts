// Makes an output of `durable: false` again when it has died with its node, and somebody still wants it.
import type { Feature } from "../../handlers/feature.js";
import { onBlobLeft, recordLineage } from "./recording.js";
import { awaitRemake, holdForRemake, remake } from "./remaking.js";
import { accountLineage, LineageState, type LineageTables, storedLineage } from "./state.js";

export const lineage: Feature<LineageState, LineageTables> = {
  name: "lineage",
  needs: [],
  state: () => new LineageState(),
  tables: { lineages: storedLineage },
  hooks: {
    takeReady: holdForRemake,
    canRemake: ({ lineageOf }, object) => lineageOf.has(object),
    taskMoved(tables, task, from) {
      if (task.spec.task.durable === false && from.kind === "assigned" && task.state.kind === "finished")
        recordLineage(tables, task, from.attempt);
    },
    localBlob(tables, object, event, out) {
      const [row] = tables.lineageOf.get(object) ?? [];
      if (!row) return;
      if (event === "left") onBlobLeft(tables, object);
      else if (event === "wanted") remake(tables, row, out);
      else if (row.mayDiffer) tables.lineages.edit(row).mayDiffer = false;
    },
    jobMoved(tables, job, stage) {
      if (stage === "cancelled")
        for (const row of tables.lineages.values()) if (row.job === job) tables.changedLineages.add(row);
    },
  },
  load(tables) {
    for (const row of tables.lineages.values()) accountLineage(tables, row, 1);
  },
  *resume(tables, out) {
    for (const row of tables.lineages.values()) yield awaitRemake(tables, row, out);
  },
  dueAt: ({ changedLineages, releasedReaders, now }) =>
    changedLineages.size + releasedReaders.size > 0 ? now : Infinity,
  *check(tables, atRest) {
    for (const row of tables.lineages.values()) {
      if (!tables.jobs.holds(row.job)) yield `The lineage of task ${row.id} has outlived its job.`;
      if (atRest && row.uses === 0 && !tables.changedLineages.has(row))
        yield `The lineage of task ${row.id} is of no use, yet it is kept.`;
    }
  },
};
