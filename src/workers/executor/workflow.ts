// Runs a workflow's function for an attempt, with the cluster as its journal.
import { type Host, Mismatch, Run } from "../../client/workflows/run.js";
import { runAsWorkflow } from "../../client/workflows/calls.js";
import type { Millis } from "../../protocol/ids.js";
import type { JournalPage, WorkflowState } from "../../protocol/workflows.js";
import { after } from "../../support/time.js";
import { AttemptFault, failureAround } from "../failures.js";
import type { Attempt } from "./attempt.js";

/** In place of a result: it has gone to wait in the core. */
export const SUSPENDED = Symbol("suspended");

/** Waking costs a few commits and a replay. So a run waits in place for what may come soon, and the longer its journal the longer. */
const PATIENCE = { usual: 1000, forMail: 100, forEachEntry: 0.2, inProcess: 20 };

function hostFor(attempt: Attempt, replayed: number): Host {
  const { sharedClock } = attempt.executor;
  const now = sharedClock ?? Date.now;
  let entries = replayed;
  return {
    scope: attempt.scope,
    signal: attempt.signal,
    say: (message) => (entries++, attempt.send(message)),
    sync: () => attempt.sync(),
    now,
    at: (time, callback) => after(Math.max(0, time - now()), callback),
    patience({ wait, mail }, awaitsObjects): Millis {
      // A test may move the clock, which only the core's timers follow.
      if (sharedClock) return wait === 0 ? Infinity : awaitsObjects ? PATIENCE.inProcess : 0;
      const extra = PATIENCE.forEachEntry * entries;
      if (wait !== null && wait <= PATIENCE.usual + extra) return Infinity;
      return awaitsObjects ? PATIENCE.usual + extra : mail.length > 0 ? PATIENCE.forMail + extra : 0;
    },
  };
}

export async function runWorkflow(attempt: Attempt, fn: () => unknown): Promise<unknown> {
  const state = attempt.assignment.run as WorkflowState;
  try {
    for (let from = state.next; from !== null;) {
      const page = (await attempt.scope.ask({ op: "journal", from })) as JournalPage;
      for (const entry of page.entries) state.entries.push(entry);
      from = page.next;
    }
  } catch (error) {
    throw new AttemptFault(failureAround(error));
  }
  const run = new Run(attempt.spec.name, hostFor(attempt, state.entries.length), state);
  // The run has what it needs of them, and lets go of each as it is replayed.
  state.entries = [];
  attempt.runListener = (reply) => (reply.type === "mail" ? run.mailbox.add(reply.mail) : run.askToCancel(reply.why));
  try {
    const ending = await run.execute(() => runAsWorkflow(run, fn));
    if ("value" in ending) return ending.value;
    attempt.send({ type: "suspend", waits: ending.waits });
    return SUSPENDED;
  } catch (thrown) {
    const isOwn = thrown instanceof Mismatch || (run.cancelled && thrown === run.cancelled);
    throw isOwn ? new AttemptFault(failureAround(thrown)) : thrown;
  }
}
