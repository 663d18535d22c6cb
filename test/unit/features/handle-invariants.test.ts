// As invariants.test.ts, for actors, groups and streams.
import { NONE } from "../../../src/state/lists.js";
import { testBreaches } from "../support/breaches.js";
import { inline, scenario } from "../support/scenario.js";
import { bornActor, callActor, createGroup } from "../support/handles.js";

function busyPartition() {
  const sim = scenario({ nodes: { a: { cpu: 3 }, b: { cpu: 3 } } });
  const id = bornActor(sim, { name: "counter" });
  const [running] = [callActor(sim.driver, id), callActor(sim.driver, id)];
  const inGroup = sim.submit({ group: { id: createGroup(sim, "strict-spread", [1, 1]), bundle: 0 } });
  sim.inside(sim.submit({ window: 1 })).send({ type: "yield", position: 0, item: inline() });
  const [sharing] = sim.driver.submitMany(2, { concurrency: 2 });
  const { tables } = sim;
  const [[actor], [group], [stream]] = [tables.actors.values(), tables.groups.values(), tables.streams.values()];
  const [call, bundled, shared] = [running, inGroup, sharing].map((task) => tables.tasks.get(task).state.attempt);
  return { tables, actor, group, stream, call, bundled, shared };
}

const BREACHES = {
  "is dead, yet its row is kept": ({ actor, stream }) => (actor.handle.state = stream.items[0].state),
  "cannot be found by its name": ({ tables }) => tables.actorsByName.clear(),
  "has lost its life": ({ tables, actor }) => tables.tasks.delete(tables.tasks.get(actor.id)),
  "counts an ended call": ({ tables, call }) => tables.attempts.delete(call),
  "is in no queue of actor": ({ actor }) => actor.callQueues.clear(),
  "overlooks a caller": ({ actor }) => actor.open.clear(),
  "The actor of call": ({ tables, actor }) => tables.actors.delete(actor),
  "has no actor": ({ tables }) => tables.members.clear(),
  "is removed, yet it has tasks": ({ group }) => (group.isRemoved = true),
  "is placed in part": ({ group }) => (group.handle.state = { kind: "pending" }),
  "is wrongly indexed.": ({ tables, group }) => tables.pendingGroups.add(group),
  "is not placed as strict-spread says": ({ group: { bundles } }) => (bundles[1].node = bundles[0].node),
  "The group of task": ({ tables, group }) => tables.groups.delete(group),
  "is not where its bundle is": ({ group: { bundles } }) => (bundles[0].node = bundles[1].node),
  "The number of allocations in bundle": ({ group }) => group.bundles[0].allocations++,
  "does not have bundle": ({ bundled }) => bundled.node.bundles.clear(),
  "The lent CPU of bundle": ({ bundled }) => (bundled.allocation.lent = true),
  "What waits on allocation": ({ shared }) => shared.allocation.waiting++,
  "runs too much at once": ({ shared }) => (shared.allocation.attempts = 3),
  "is too far ahead": ({ stream }) => stream.items.push(stream.items[0]),
  "Nothing reaches stream": ({ stream }) => (stream.handle.holders = NONE),
  "A job has left actor": ({ tables, actor }) => tables.jobs.delete(tables.jobs.get(actor.handle.job)),
};

testBreaches(busyPartition, BREACHES);
