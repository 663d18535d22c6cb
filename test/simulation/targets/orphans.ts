// At rest the core knows its orphans, and has stopped those whose time is up.
import assert from "node:assert/strict";

export function checkOrphans(world, tables, tree) {
  for (const { id, task, charge } of tables.attempts.values()) {
    if (!charge) continue;
    const { taken, orphaned, killOrphansAfter } = charge;
    const { sweep: key } = task.spec.task.targeting;
    const hasSweep = !key || [...tables.sweeps.values()].some((sweep) => sweep.key === key && !sweep.terms.paused);
    // A target that was listed is gone once only a pattern speaks of it.
    const hasTargets = taken.every(([name, , wasListed]) =>
      tree.choices(name).some((path) => tree.isEnabled(path) && (tree.at(path).isListed || !wasListed)),
    );
    assert.equal(orphaned === null, hasSweep && hasTargets, `Attempt ${id} is misjudged as to being an orphan.`);
    if (!orphaned) continue;
    const isOverdue = orphaned.at + (killOrphansAfter ?? Infinity) <= world.clock.now;
    assert.ok(!isOverdue || task.state.kind === "finished", `The orphan ${id} has outlived its time.`);
    world.count(`rests with an orphan that ${isOverdue ? "is being killed" : "goes on"}`);
  }
}
