// Finds work that would wait for ever.
import type { Feature } from "../../handlers/feature.js";
import { warnOfStandoff } from "./ancestors.js";
import { onWaits } from "./cycles.js";
import { DeadlockState, type DeadlockTables } from "./state.js";

export const deadlocks: Feature<DeadlockState, DeadlockTables> = {
  name: "deadlocks",
  needs: ["actors", "targets"],
  state: () => new DeadlockState(),
  tables: {},
  hooks: {
    reported(tables, attempt, report, out) {
      if (report.type === "quiet") tables.quietAt.set(attempt, tables.now);
      else if (report.type === "waits") onWaits(tables, attempt, report, out);
      else if (report.type === "blocked") warnOfStandoff(tables, attempt, out);
    },
  },
};
