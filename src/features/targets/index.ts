// Things that tasks work on and must not overload, such as databases. Each attempt is charged to those that it names.
import type { Feature } from "../../handlers/feature.js";
import { inMemory } from "../../state/table.js";
import { releaseWork, resumeTargets, targetsDueAt } from "./changes.js";
import { accountCharge, isLimited, noteStart } from "./charges.js";
import { chargeFor } from "./fit.js";
import { checkCharges, checkWaitQueues } from "./invariants.js";
import { onTaskMoved, parkIfFull, parkIfTargeted } from "./parking.js";
import { onPauseTarget, onResumeTarget, pauseTargetsOf } from "./pausing.js";
import { callProblem } from "./problems.js";
import { onApplyTargets, onRemoveTarget, onSetTarget } from "./requests.js";
import { TargetState, type TargetTables } from "./state.js";
import { storedPace, storedPause, storedTarget } from "./stored.js";
import { orphanList, pageOfTargets, targetList } from "./views.js";

export const targets: Feature<TargetState, TargetTables> = {
  name: "targets",
  needs: ["actors"],
  state: () => new TargetState(),
  tables: { targets: storedTarget, paces: storedPace, pauses: storedPause },
  requests: {
    setTarget: onSetTarget,
    removeTarget: onRemoveTarget,
    pauseTarget: onPauseTarget,
    resumeTarget: onResumeTarget,
    applyTargets: onApplyTargets,
    listTargets: (tables, _, { pattern, after }) => pageOfTargets(tables, pattern, after),
  },
  lists: { targets: targetList, orphans: orphanList },
  hooks: {
    checkCall: callProblem,
    takeReady: parkIfTargeted,
    holdBack: parkIfFull,
    release: releaseWork,
    taskMoved: onTaskMoved,
    accountAttempt(tables, attempt, sign) {
      if (!attempt.task.spec.task.targeting) return;
      // A new attempt is not in its table yet, and a loaded one has its charge.
      const charge = (inMemory(attempt).charge ??= chargeFor(tables, attempt.task));
      if (sign === -1) noteStart(tables, attempt);
      accountCharge(tables, attempt, charge, sign);
    },
    assigning(tables, { charge }, assignment) {
      if (!charge) return;
      const paths = charge.taken.map(([, path]) => path);
      const needsLease = assignment.charged?.isLimited || isLimited(tables, charge);
      assignment.charged = { targets: paths, isPaced: charge.isStarting, isLimited: needsLease };
    },
    reported(tables, attempt, { type }) {
      if (type === "started") noteStart(tables, attempt);
    },
    askedToWait: pauseTargetsOf,
    isLimited: (tables, { charge }) => !!charge && isLimited(tables, charge),
  },
  dueAt: targetsDueAt,
  resume: resumeTargets,
  check: (tables) => [...checkCharges(tables), ...checkWaitQueues(tables)],
};
