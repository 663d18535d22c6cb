import { expect, test } from "vitest";
import { runSeeds, simulatorWith } from "./bundled.js";

const SEEDS = 300;

/** A change to the generator or the models must not quietly stop exercising these. */
const EXERCISED = [
  ...["values checked", "errors checked", "jobs run to their end", "unobserved failures", "keyed calls"],
  ...["aliases returned", "values that contain themselves", "evictions", "waits for credit", "operations: cancel"],
  ...[
    "CPUs lent",
    "attempts queued behind another",
    "attempts returned",
    "attempts fed on their node",
    "attempts failed: timeout",
  ],
  ...["messages dropped", "messages doubled", "messages delayed", "node deaths", "driver deaths"],
  ...["replica deaths before a commit", "replica deaths after a commit", "cascades cut by a reload"],
  ...["attempts mislaid by their node", "store outages", "senders told of a rollback"],
  ...["attempts that stepped aside", "attempts that queued to go on", "attempts late to go on"],
  ...["large results passed on", "packs"],
  ...["watchLists loaded", "attemptLists loaded", "tasks preloaded by a standby"],
  ...["calls answered", "calls handed back", "handles passed to tasks", "actors restarted", "snapshots restored"],
  ...["actors: named", "actors killed", "actors that outlived their job", "pools", "handles collected on request"],
  ...["items read", "items not made again", "streams paused", "streams left early", "streams from actors"],
  ...["finished keyed children kept", "failed keyed children run again", "keys submitted with retry"],
  ...["retried streams that differed", "tasks that outlived their driver"],
  ...["steps replayed", "runs suspended", "runs retried", "runs undone", "messages received", "journals read in pages"],
  ...["cache hits", "inputs hashed", "lost results made again"],
  ...["keys answered again", "archives written", "keys recalled", "segments written"],
  ...["groups: pack", "groups: spread", "groups: strict-pack", "groups: strict-spread", "groups given up"],
  ...["groups removed in use", "groups that outlived their job", "commits with a group displaced", "waits in a bundle"],
  ...["attempts beside another", "waits in a shared executor", "keys won", "keys found taken", "events numbered"],
  ...["tenant files applied", "jobs rejected", "commits with a dynamic queue", "commits with a draining queue"],
  ...["maxima reached: queue", "maxima reached: user", "maxima reached: group"],
  ...["commits with a job beyond maxapplications", "reservations: node", "reservations: quota", "reservations: group"],
  ...["placeholders replaced", "soft gangs that went on", "hard gangs timed out"],
  ...["preemptions for a guarantee", "preemptions for a lowered max", "victims stopped uncharged"],
  ...["node commands: drain", "node commands: resize", "node commands: foreign", "nodes decommissioned"],
  ...["target limits reached: concurrency", "target limits reached: io", "rates reached", "targeted tasks answered"],
  ...["rests with a parked task", "rests with a parked call", "rests with a sweep waiting for room"],
  ...["rests with an orphan that goes on", "rests with an orphan that is being killed"],
  ...["runs under round-robin", "runs under ranked-priority", "runs under random-priority", "runs under long-tail"],
  ...["runs after another sweep", "runs that end in: incomplete", "units done", "units failed"],
  ...["requests: changeSweep", "requests: forgive", "charged attempts slow to stop"],
];

test(`${SEEDS} seeds keep every guarantee, and meet every kind of fault`, { timeout: 900_000 }, async () => {
  const failures = [];
  const totals = await runSeeds(1, SEEDS, (message) => failures.push(message));
  expect({ failures, passed: totals.get("seeds passed") }).toEqual({ failures: [], passed: SEEDS });
  expect(EXERCISED.filter((what) => !totals.get(what))).toEqual([]);
});

test("a seed replays exactly", async () => {
  const simulate = await simulatorWith();
  const [first, second] = [1, 2].map(() => {
    const lines = [];
    simulate(7, (...parts) => lines.push(JSON.stringify(parts)));
    return lines;
  });
  expect(first.length).toBeGreaterThan(100);
  expect(second).toEqual(first);
});
