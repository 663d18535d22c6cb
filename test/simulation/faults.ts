// Faults that strike at a moment. Those of single messages and steps are the weather, in world.ts.

/** What strikes an actor's call strikes its process. */
function anyAttempt({ random, nodes }) {
  const attempt = random.pick(nodes.flatMap(({ attempts }) => [...attempts.values()]));
  return attempt?.life ?? attempt;
}

function rollBack(world) {
  const older = world.store.copy();
  world.clock.after(world.random.pick([5, 30, 200, 1500]), () => {
    world.store = older;
    world.rolledBack = world.hasLostWork = true;
    world.delivered.clear();
    world.cursors = new Map([...older.rows.get("topics").keys()].map((id) => [id, older.row("topics", id)[0]]));
    world.replica.kill();
  });
}

/** Each gives false if it found nothing to strike. */
const FAULTS = {
  "node deaths"({ random, nodes }) {
    return nodes.length > 0 && random.pick(nodes).restart(random.pick([1, 300, 3000]));
  },
  "nodes drained"({ random, nodes }) {
    return nodes.length > 0 && random.pick(nodes).drain(random.pick([0, 100, 1000]));
  },
  "driver deaths"({ random, drivers }) {
    return drivers.length > 0 && random.pick(drivers).die();
  },
  "senders cut off"({ random, network: { peers } }) {
    return peers.size > 0 && random.pick([...peers.values()]).cutOff(random.pick([500, 3000, 8000]));
  },
  "attempts mislaid by their node"(world) {
    const attempt = anyAttempt(world);
    if (!attempt) return false;
    world.hasLostWork = true;
    attempt.forget();
  },
  "executors that died under several tasks"(world) {
    const attempt = anyAttempt(world);
    return attempt?.hasStarted === true && attempt.fail("bumped", { code: "CRASHED", message: "Bumped." });
  },
  "replicas killed between steps"({ replica }) {
    replica.kill();
  },
  "store outages"(world) {
    const millis = world.random.pick([200, 9000]);
    world.storeAwayUntil = Math.max(world.storeAwayUntil, world.clock.now + millis);
    world.replica.kill(millis);
  },
  sweeps({ replica }) {
    replica.sweep();
  },
};

export function planFaults(world) {
  const { random, clock } = world;
  const faults = random.some(Object.entries(FAULTS), random.pick([0, 3, 8]));
  if (random.chance(0.15)) faults.push(["rollbacks", rollBack]);
  for (const [name, strike] of faults) {
    clock.after(random.int(0, random.pick([100, 600, 3000])), () => {
      world.trace?.("fault", name);
      if (strike(world) !== false) world.count(name);
    });
  }
}
