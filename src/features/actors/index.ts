// An actor's life is a task that stays, and whose retries are its restarts. Its calls are tasks that take no allocation.
import type { Feature } from "../../handlers/feature.js";
import { enqueueCall, offerCall, onCallMoved } from "./call-queues.js";
import { callsDueAt } from "./dispatch.js";
import { checkActors } from "./invariants.js";
import {
  actorRules,
  failIfActorIsDead,
  keepSnapshot,
  killActor,
  onBorn,
  onLifeFailed,
  recordRestart,
  resumeActors,
} from "./lives.js";
import { onActor, onFindActor, onKill } from "./requests.js";
import { accountCall, ActorState, type ActorTables } from "./state.js";
import { linkActors, storedActor } from "./stored.js";
import { actorList } from "./views.js";

export const actors: Feature<ActorState, ActorTables> = {
  name: "actors",
  needs: [],
  state: () => new ActorState(),
  tables: { actors: storedActor },
  messages: { actor: onActor },
  requests: { findActor: onFindActor, kill: onKill },
  lists: { actors: actorList },
  handles: actorRules,
  hooks: {
    taskAdded: (_, task) => enqueueCall(task),
    taskMoved: onCallMoved,
    takeReady: offerCall,
    takeCancel(tables, task, { why }, out) {
      if (!task.spec.task.life) return false;
      killActor(tables, tables.members.get(task.id)?.actor, why, out);
      return true;
    },
    takeFailure(tables, task, failure, out) {
      if (!task.spec.task.life) return false;
      onLifeFailed(tables, task, failure, out);
      return true;
    },
    taskOutcome: recordRestart,
    accountAttempt: accountCall,
    assigning(tables, { task }, assignment, describer) {
      const snapshot = task.spec.task.life && tables.members.get(task.id)?.member.snapshot;
      if (snapshot) assignment.snapshot = describer.describe(snapshot);
    },
    heard(tables, attempt, message, out) {
      if (!attempt.host) return;
      failIfActorIsDead(tables, attempt.task, out);
      if ("snapshot" in message && message.snapshot) keepSnapshot(tables, attempt, message.snapshot, out);
    },
    reported(tables, attempt, { type }, out) {
      if (type === "born") onBorn(tables, attempt, out);
    },
  },
  dueAt: callsDueAt,
  load: linkActors,
  resume: resumeActors,
  check: checkActors,
};
