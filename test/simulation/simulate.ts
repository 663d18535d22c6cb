// One seeded run: the real core among simulated drivers, nodes and replicas.
import assert from "node:assert/strict";
import { ingressTimeOf } from "../../src/protocol/submissions.js";
import { uploaderOf } from "../../src/protocol/ids.js";
import { litter } from "./checks.js";
import { planFaults } from "./faults.js";
import { Driver } from "./model/driver.js";
import { Node } from "./model/node.js";
import { Producer } from "./model/producer.js";
import { generateCrowd } from "./programs/crowd.js";
import { evaluateProgram } from "./programs/evaluate.js";
import { generateProgram, generateShop, generateTargetUser } from "./programs/generate.js";
import { queueToTidy, TIDYING } from "./programs/tidying.js";
import { World } from "./world.js";

/** In simulated time, far beyond what any of these programs needs. */
const PATIENCE = 600_000;

function startNodes(world) {
  const { random, clock } = world;
  world.nodeCount = random.int(1, 3);
  for (let index = world.nodeCount - 1; index >= 0; index--) {
    // The first fits every task, but it may be late.
    const capacity =
      index === 0 ? { cpu: 2000, gpu: 1000, memory: 1000 } : { cpu: random.pick([1000, 1000, 3000]), memory: 1300 };
    Object.assign(capacity, { desk: 1000, shelf: 1_000_000 });
    const labels = [["zone", index === 0 ? "a" : "b"]];
    const profile = {
      role: "node",
      name: `node${index}`,
      capacity: Object.entries(capacity),
      labels,
      isDrained: random.chance(0.05),
    };
    clock.after(random.pick([0, 0, 0, 300]), () => new Node(world, profile));
  }
}

function startDrivers(world) {
  const { random, clock, operator, keeper } = world;
  for (let index = keeper ? random.pick([-1, -1, 0]) : random.int(0, 2); index >= 0; index--) {
    const program = evaluateProgram(generateProgram(world));
    clock.after(random.pick([0, 10, 400]), () => new Driver(world, `job${index}`, program, operator.chooseTerms()));
  }
  for (let index = keeper ? random.int(1, 2) : 0; index > 0; index--) {
    const program = generateTargetUser(world);
    clock.after(random.pick([20, 20, 300]), () => new Driver(world, `user${index}`, program, operator.chooseTerms()));
  }
  if (!operator.hasFile && !keeper) {
    world.producer = new Producer(world);
    const shop = generateShop(world);
    clock.after(random.pick([0, 300]), () => new Driver(world, "shop", shop, operator.chooseTerms()));
  }
  if (!operator.hasFile || random.chance(keeper ? 0.8 : 0.5)) return;
  const crowd = generateCrowd(world);
  clock.after(random.pick([0, 0, 200]), () => new Driver(world, "crowd", crowd, operator.chooseTerms()));
  if (random.chance(0.6)) return;
  // It comes when the nodes are full, and needs a large part of them.
  const gang = { members: 2, demand: [["cpu", 1000]], timeout: 4000, style: "soft" };
  const late = generateCrowd(world, 2);
  clock.after(400, () => new Driver(world, "latecomer", late, { ...operator.chooseTerms(), gang }));
}

function tidyUp(world) {
  const queue = queueToTidy(world);
  if (queue) new Driver(world, "tidying", TIDYING, { priority: 0, queue, isControlOnly: true });
}

function runUntil({ clock }, remaining, complaint) {
  const deadline = clock.now + PATIENCE;
  do clock.run(500);
  while (remaining().length > 0 && clock.now < deadline);
  assert.deepEqual(remaining(), [], `${complaint}: ${remaining().join(", ")}.`);
}

function endSweeps(world) {
  const { keeper } = world;
  runUntil(world, () => keeper.unfinished(), "These never ended");
  keeper.meter.checkProgress();
  keeper.clear();
}

function play(world) {
  startNodes(world);
  world.operator.start();
  world.keeper?.start();
  startDrivers(world);
  planFaults(world);
  runUntil(world, () => world.drivers.map(({ address }) => address), "These never ended");
  if (world.keeper) endSweeps(world);
  runUntil(world, () => world.producer?.unfinished() ?? [], "These were never answered");
  const untidy = () => {
    tidyUp(world);
    return [...litter(world), ...world.drivers.map(({ address }) => address)];
  };
  runUntil(world, untidy, "These are not empty after the jobs");

  world.isClosing = true;
  const remains = () => {
    // A late rollback may bring back what was tidied.
    tidyUp(world);
    for (const node of world.nodes) node.drain(0);
    // An archive that its holder did not live to report is swept only after a quarter of an hour.
    const blobs = [...world.blobs.keys()].filter(
      (key) => !ingressTimeOf(uploaderOf(key)) || (world.reported.has(key) && !world.rolledBack),
    );
    if (blobs.length > 0) world.replica.sweep();
    return [...world.store.leftovers(), ...litter(world), ...blobs];
  };
  runUntil(world, remains, "These are left after the nodes and a sweep");
}

/** Gives counts of what the run exercised, or throws an error that says how to replay it. */
export function simulate(seed, trace = undefined) {
  const world = new World(seed, trace && ((...parts) => trace(world.clock.now, ...parts)));
  try {
    play(world);
  } catch (cause) {
    throw new Error(`Seed ${seed} fails: ${cause.message}\nReplay it: npm run simulate -- --seed ${seed}`, { cause });
  }
  return world.counts;
}
