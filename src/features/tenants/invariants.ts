import { addAmounts, amountOf, CPU } from "../../protocol/resources.js";
import { bundleOwners, totalOf } from "../../state/handles.js";
import { Counter, differs, type Breaches } from "../../state/invariants/counting.js";
import { booksOf, chargeOf, hasLastingCharge } from "../../state/ledger.js";
import { newBooks, type Books, type Quota } from "../../state/quotas.js";
import { countsAsRunning } from "./books.js";
import { tenantOf, type Tenant, type TenantTables } from "./state.js";

/** What the rows say that each of the books should have. */
function recount(tables: TenantTables): (books: Books) => Books {
  const all = new Map<Books, Books>();
  const sumsOf = (books: Books): Books => all.get(books) ?? (all.set(books, newBooks()).get(books) as Books);
  for (const allocation of tables.allocations.values()) {
    for (const sums of booksOf(allocation).map(sumsOf)) {
      addAmounts(sums.used, chargeOf(allocation));
      if (allocation.isPreempted) addAmounts(sums.leaving, chargeOf(allocation));
      if (allocation.lent) sums.lent += amountOf(allocation.taskSet.shape.demand, CPU);
      if (hasLastingCharge(allocation)) addAmounts(sums.lasting, chargeOf(allocation));
    }
  }
  for (const { handle, bundles } of bundleOwners(tables)) {
    const placed = totalOf(bundles.filter(({ node }) => node));
    for (const sums of tables.jobs.get(handle.job)?.quotas.map(sumsOf) ?? []) {
      addAmounts(sums.used, placed);
      addAmounts(sums.lasting, placed);
    }
  }
  for (const { node, quotas, demand } of tables.reservations)
    for (const books of node ? [node, ...quotas] : quotas) addAmounts(sumsOf(books).held, demand);
  return sumsOf;
}

function* compare(label: string, books: Books, sums: Books, parts: Exclude<keyof Books, "lent">[]): Breaches {
  for (const part of parts) {
    for (const name of new Set([...books[part].keys(), ...sums[part].keys()]))
      yield* differs(`The ${part} ${name} of ${label}`, books[part].get(name) ?? 0, sums[part].get(name) ?? 0);
  }
}

export function* checkTenants(tables: TenantTables): Breaches {
  const sumsOf = recount(tables);
  const [members, running] = [new Counter<Quota>(), new Counter<Quota>()];
  const children = new Counter<Tenant | null>();
  const quotas = new Set<Quota>();
  for (const job of tables.jobs.values()) {
    const { id, profile } = job;
    for (const quota of job.quotas) quotas.add(quota);
    for (const quota of job.quotas.slice(1)) {
      members.add(quota);
      running.add(quota, Number(countsAsRunning(job)));
    }
    if (profile.isControlOnly) continue;
    if (tables.config.has("config") && tenantOf(job) !== tables.tenants.get(profile.queue))
      yield `Job ${id} is not in its queue.`;
    if (job.isAdmitted === tables.waitingJobs.has(job)) yield `Job ${id} is wrongly indexed as admitted or waiting.`;
  }
  for (const { parent } of tables.tenants.values()) children.add(parent);
  for (const tenant of tables.tenants.values()) {
    const { id, state, parent, quota, trackers } = tenant;
    for (const each of [quota, ...trackers.values()]) quotas.add(each);
    if (id !== "root" && !(parent && tables.tenants.holds(parent))) yield `Queue ${id} has no parent.`;
    if (state !== "configured" && children.of(tenant) + members.of(quota) === 0)
      yield `Queue ${id} is ${state} and empty, yet it is kept.`;
    yield* differs(`The number of queues in ${id}`, tenant.children, children.of(tenant));
  }
  for (const quota of quotas) {
    yield* compare(quota.label, quota, sumsOf(quota), ["used", "lasting", "leaving", "held"]);
    yield* differs(`The lent CPU of ${quota.label}`, quota.lent, sumsOf(quota).lent);
    yield* differs(`The number of jobs of ${quota.label}`, quota.members, members.of(quota));
    yield* differs(`The number of running jobs of ${quota.label}`, quota.jobs, running.of(quota));
  }
  for (const node of tables.nodes.values()) yield* compare(`node ${node.id}`, node, sumsOf(node), ["leaving", "held"]);
}
