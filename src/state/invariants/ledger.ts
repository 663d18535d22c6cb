import { amountOf, CPU, type Amounts } from "../../protocol/resources.js";
import { bundleOwners } from "../handles.js";
import { chargeOf, hasLastingCharge } from "../ledger.js";
import type { Bundle, Node } from "../records.js";
import { isCapable, isRoomy } from "../shapes.js";
import type { Tables } from "../tables.js";
import { isWaiting } from "../tasks.js";
import { Counter, differs, type Breaches } from "./counting.js";

export function* checkLedger(tables: Tables): Breaches {
  const users = new Counter<object>();
  const waiting = new Counter<object>();
  const computing = new Counter<object>();
  const used = new Counter<string>();
  const lasting = new Counter<string>();
  const label = (account: Node | Bundle): string =>
    "group" in account ? `bundle ${account.index} of group ${account.group.id}` : `node ${account.id}`;
  const add = (account: string, amounts: Amounts, lasts: boolean): void => {
    for (const [name, amount] of amounts) {
      used.add(`${account} ${name}`, amount);
      if (lasts) lasting.add(`${account} ${name}`, amount);
    }
  };
  const bundles = bundleOwners(tables).flatMap((group) => group.bundles);
  for (const attempt of tables.attempts.values()) {
    const { id, task, node, allocation } = attempt;
    const { state } = task;
    const current = state.kind === "assigned" ? state.attempt : state.kind === "finished" ? state.stopping : null;
    if (current !== attempt || !tables.tasks.holds(task)) yield `Attempt ${id} is not the attempt of task ${task.id}.`;
    if (!tables.nodes.holds(node)) yield `Attempt ${id} is on node ${node.id}, which is gone.`;
    if (!allocation) continue;
    users.add(allocation);
    if (isWaiting(attempt.phase)) waiting.add(allocation);
    if (!tables.allocations.holds(allocation)) yield `Attempt ${id} has lost its allocation.`;
  }
  for (const allocation of tables.allocations.values()) {
    yield* differs(`The queue of allocation ${allocation.id}`, allocation.attempts, users.of(allocation));
    if (allocation.attempts === 0) yield `Allocation ${allocation.id} has no attempt.`;
    yield* differs(`What waits on allocation ${allocation.id}`, allocation.waiting, waiting.of(allocation));
    const { id, node, bundle, taskSet, lent, attempts } = allocation;
    const account = label(bundle ?? node);
    if (taskSet.shape.concurrency > 1 && attempts > taskSet.shape.concurrency)
      yield `Allocation ${id} runs too much at once.`;
    if (bundle && bundle.node !== node) yield `Allocation ${id} is not where its bundle is.`;
    if (bundle) users.add(bundle);
    if (lent) used.add(`${account} :lent`, amountOf(taskSet.shape.demand, CPU));
    add(account, chargeOf(allocation), hasLastingCharge(allocation));
    if (!taskSet.shape.isLasting && amountOf(chargeOf(allocation), CPU) > 0) computing.add(bundle ?? node);
  }
  for (const bundle of bundles) {
    const { node, demand, allocations } = bundle;
    yield* differs(`The number of allocations in ${label(bundle)}`, allocations, users.of(bundle));
    if (!node) continue;
    if (!tables.nodes.holds(node) || !node.bundles.has(bundle)) yield `Node ${node.id} does not have ${label(bundle)}.`;
    add(label(node), demand, true);
  }
  for (const node of tables.nodes.values()) for (const [, amounts] of node.foreign) add(label(node), amounts, true);
  for (const account of [...tables.nodes.values(), ...bundles]) {
    // An operator may take away what is in use.
    const isShrunk = "profile" in account && tables.nodeSettings.has(account.profile.name);
    const where = label(account);
    yield* differs(`The lent CPU of ${where}`, account.lent, used.of(`${where} :lent`));
    for (const [name, amount] of account.used) {
      yield* differs(`The use of ${name} on ${where}`, amount, used.of(`${where} ${name}`));
      const kept = account.lasting.get(name) ?? 0;
      yield* differs(`The lasting use of ${name} on ${where}`, kept, lasting.of(`${where} ${name}`));
      // One task may go on beside an actor that has taken back the CPU on which that task began.
      const isAlone = name === CPU && computing.of(account) === 1;
      const charged = isAlone ? Math.max(kept, amount - kept) : amount;
      if (!isShrunk && charged > (account.capacity.get(name) ?? 0))
        yield `${where.charAt(0).toUpperCase()}${where.slice(1)} is charged more ${name} than it has.`;
    }
  }
  for (const node of tables.nodes.values()) {
    if (!tables.senders.has(node.id)) yield `Node ${node.id} has no sender.`;
    for (const shape of tables.shapes.values()) {
      if (shape.capable.has(node) === isCapable(node, shape) && shape.roomy.has(node) === isRoomy(node, shape))
        continue;
      yield `Node ${node.id} is wrongly indexed for shape ${shape.key}.`;
    }
  }
}
