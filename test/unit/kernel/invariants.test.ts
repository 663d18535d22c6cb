// An invariant that cannot fail checks nothing: each is shown a breach.
import { NONE } from "../../../src/state/lists.js";
import { testBreaches } from "../support/breaches.js";
import { alias, scenario } from "../support/kernel.js";

/** A partition with a row of every kind. */
function busyPartition() {
  const sim = scenario();
  const ids = { blob: sim.object("1M", "a"), failed: sim.submit() };
  sim.fail(ids.failed);
  ids.alias = sim.submit();
  ids.running = sim.inside(ids.alias).submit();
  sim.finish(ids.alias, alias(ids.running));
  ids.ready = sim.submit();
  ids.waiting = sim.submit({ inputs: [ids.running] });
  ids.list = sim.driver.all([ids.ready]);
  ids.keyed = sim.submit({ key: "k" });
  sim.driver.watch(ids.waiting);
  const { tables } = sim;
  const rowsOf = (table) => Object.fromEntries(Object.entries(ids).map(([name, id]) => [name, table.get(id)]));
  const names = ["jobs", "nodes", "attempts", "allocations", "failures", "specs", "code"];
  const [[job], [node], [attempt], [allocation], [failure], [spec], [code]] = names.map((name) =>
    tables[name].values(),
  );
  const [objects, tasks] = [rowsOf(tables.objects), rowsOf(tables.tasks)];
  return { tables, objects, tasks, job, node, attempt, allocation, failure, spec, code };
}

const BREACHES = {
  "is in use but freed": ({ tables, objects }) => tables.objects.delete(objects.running),
  "The pin count of object": ({ objects }) => objects.blob.pins++,
  "is pending, unlike its task": ({ tasks }) => (tasks.ready.outputs = NONE),
  "and the alias table disagree": ({ tables, objects }) => tables.aliases.delete(objects.alias),
  "has lost its error": ({ tables, failure }) => tables.failures.delete(failure),
  "is in the trash": ({ tables, objects }) => tables.trash.add({ id: objects.blob.state.blob.key }),
  "Nothing holds object": ({ objects }) => (objects.blob.holders = NONE),
  "has outlived its job": ({ tables, job }) => tables.jobs.delete(job),
  "The key of object": ({ objects }) => (objects.keyed.job = "p.ended"),
  "which has ended": ({ objects, attempt }) => (objects.blob.holders = [{ ...attempt }]),
  "has no object": ({ tables, objects }) => tables.objects.delete(objects.alias),
  "The use of error": ({ failure }) => failure.objects++,
  "No object has failed with error": ({ tables, failure }) => tables.failures.add({ ...failure, id: "x", objects: 0 }),
  "The size of all objects": ({ tables }) => tables.objectBytes++,
  "What task": ({ tasks }) => tasks.waiting.state.missing++,
  "What list": ({ objects }) => objects.list.state.missing++,
  "has failed, but it has not": ({ tasks, objects }) => (tasks.ready.inputs = [objects.failed]),
  "would not wake task": ({ objects }) => objects.running.waiters.clear(),
  "would not wake list": ({ objects }) => objects.ready.waiters.clear(),
  "would not wake a watch": ({ objects }) => objects.waiting.waiters.clear(),
  "waits for nothing": ({ tasks }) => (tasks.waiting.state.missing = 0),
  "is not answered": ({ objects }) => (objects.blob.watches = objects.waiting.watches),
  "The code of task": ({ tables, code }) => tables.code.delete(code),
  "The parent of task": ({ tables, tasks }) => tables.tasks.delete(tasks.alias),
  "has lost its attempt": ({ tables, attempt }) => tables.attempts.delete(attempt),
  "is finished, yet its row is kept": ({ tasks }) => tasks.alias.children.clear(),
  "is not cancelled with its job": ({ job }) => (job.phase = "ending"),
  "The number of ready tasks": ({ tables }) => tables.taskCounts.ready++,
  "The use of spec": ({ spec }) => spec.tasks++,
  "No task uses spec": ({ tables, spec }) => tables.specs.add({ ...spec, id: "x", tasks: 0 }),
  "The unfinished work of job": ({ job }) => job.unfinished++,
  "has no driver": ({ tables, job }) => tables.senders.delete(job),
  "The ready work of job": ({ allocation }) => allocation.taskSet.ready++,
  "is overlooked": ({ tables }) => tables.backlog.clear(),
  "has lost its layer": ({ code }) => (code.layers = ["0a"]),
  "is not the attempt of task": ({ tasks, attempt }) => (attempt.task = tasks.ready),
  "which is gone": ({ tables, node }) => tables.nodes.delete(node),
  "has lost its allocation": ({ tables, allocation }) => tables.allocations.delete(allocation),
  "The queue of allocation": ({ allocation }) => allocation.attempts++,
  "has no attempt": ({ allocation }) => allocation.attempts--,
  "has no sender": ({ tables, node }) => tables.senders.delete(node),
  "The use of cpu on node": ({ allocation }) => (allocation.lent = true),
  "is charged more cpu than it has": ({ node }) => node.capacity.set("cpu", 500),
  "is wrongly indexed for shape": ({ allocation, node }) => allocation.taskSet.shape.roomy.add(node),
};

testBreaches(busyPartition, BREACHES);
