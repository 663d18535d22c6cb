// Whom to stop: for a queue that is under its guarantee, or in one that is over its max.
import type { Millis } from "../../protocol/ids.js";
import { amountOf, type Amounts } from "../../protocol/resources.js";
import type { PartitionPolicy } from "../../protocol/tenants.js";
import { booksOf, chargeOf } from "../../state/ledger.js";
import { fitsNow, headroomOf, type Books } from "../../state/quotas.js";
import type { Allocation, Job, Node } from "../../state/records.js";
import type { Reservation } from "../../state/reservations.js";
import { freeOf } from "../../state/shapes.js";
import type { TaskSet } from "../../state/task-sets.js";
import { pathToRoot, tenantOf, type Tenant, type TenantTables } from "./state.js";
import { priorityThrough } from "./turns.js";

const DEFAULT_DELAY: Millis = 30_000;
/** The most tasks that room is made for in one look. */
const MOST_ASKS = 256;

type Preemption =
  | { kind: "reserve" | "unreserve"; reservation: Reservation }
  | { kind: "preempt"; victims: Allocation[]; reservation: Reservation | null; why: string };

/** An amount that some books have too much of. */
interface Deficit {
  books: Books;
  name: string;
  amount: number;
}

interface Candidate {
  allocation: Allocation;
  /** The queues that lose it to another, each of which must keep its guarantee. */
  losers: Tenant[];
}

function staying({ used, leaving }: Books, name: string): number {
  return (used.get(name) ?? 0) - (leaving.get(name) ?? 0);
}

/** Newest first. Actors would lose their state, and bundles are promised, so neither is ever a victim. */
function findVictims(tables: TenantTables): Allocation[] {
  const mayGo = ({ bundle, taskSet }: Allocation): boolean =>
    !bundle && !taskSet.shape.isLasting && tenantOf(taskSet.job)?.properties.preemptionPolicy !== "disabled";
  return [...tables.allocations.values()].filter(mayGo).sort((a, b) => b.serial - a.serial);
}

/** A queue that is under its guarantee of something else than what is short has no claim to that. */
function keepsGuarantees({ allocation, losers }: Candidate, taken: Candidate[], deficits: Deficit[]): boolean {
  return losers.every((tenant) =>
    tenant.settings.guaranteed.every(([name, guarantee]) => {
      const of = (each: Allocation): number => amountOf(chargeOf(each), name);
      const gone = taken.reduce((sum, each) => sum + (each.losers.includes(tenant) ? of(each.allocation) : 0), 0);
      const before = staying(tenant.quota, name) - gone;
      if (of(allocation) === 0 || before - of(allocation) >= guarantee) return true;
      return before < guarantee && !deficits.some((deficit) => deficit.name === name);
    }),
  );
}

/** Each time the one that helps most, and of equals the newest. Gives what it has found, and whether that is enough. */
function choose(candidates: Candidate[], wanted: Deficit[]): { victims: Allocation[]; isEnough: boolean } {
  const deficits = wanted.map((deficit) => ({ ...deficit }));
  const taken: Candidate[] = [];
  const relief = ({ allocation }: Candidate, { books, name }: Deficit): number =>
    booksOf(allocation).includes(books) ? amountOf(chargeOf(allocation), name) : 0;
  for (let open = deficits; open.length > 0; open = open.filter(({ amount }) => amount > 0)) {
    let [best, most] = [undefined as Candidate | undefined, 0];
    for (const candidate of candidates) {
      const help = open.reduce((sum, each) => sum + Math.min(1, relief(candidate, each) / each.amount), 0);
      if (help > most && !taken.includes(candidate) && keepsGuarantees(candidate, taken, wanted))
        [best, most] = [candidate, help];
    }
    if (!best) break;
    taken.push(best);
    for (const each of open) each.amount -= relief(best, each);
  }
  return { victims: taken.map(({ allocation }) => allocation), isEnough: deficits.every(({ amount }) => amount <= 0) };
}

/** The queues within which the task set may take from others: it stays within all guarantees below them, and has one. */
function reachOf({ job, shape }: TaskSet): Set<Tenant> {
  const reach = new Set<Tenant>();
  let isEntitled = false;
  for (const { settings, quota, properties, parent } of pathToRoot(tenantOf(job))) {
    const guarantees = settings.guaranteed.filter(([name]) => amountOf(shape.demand, name) > 0);
    const having = (name: string): number =>
      staying(quota, name) + (quota.held.get(name) ?? 0) + amountOf(shape.demand, name);
    if (
      !parent ||
      properties.preemptionPolicy === "fence" ||
      guarantees.some(([name, amount]) => having(name) > amount)
    )
      break;
    if ((isEntitled ||= guarantees.length > 0)) reach.add(parent);
  }
  return reach;
}

function candidatesFor({ job }: TaskSet, reach: Set<Tenant>, victims: Allocation[]): Candidate[] {
  const ours = pathToRoot(tenantOf(job));
  const priorityAbove = (line: Tenant[], { profile }: Job): number =>
    line.reduce((priority, tenant) => priorityThrough(tenant, priority), profile.priority);
  return victims.flatMap((allocation) => {
    const theirs = pathToRoot(tenantOf(allocation.taskSet.job));
    const common = theirs.findIndex((tenant) => ours.includes(tenant));
    if (allocation.isPreempted || common < 1 || !reach.has(theirs[common] as Tenant)) return [];
    const losers = theirs.slice(0, common);
    const winners = ours.slice(0, ours.indexOf(theirs[common] as Tenant));
    // What has a higher priority would only take the room back.
    return priorityAbove(losers, allocation.taskSet.job) > priorityAbove(winners, job) ? [] : { allocation, losers };
  });
}

/** Room that is kept for work which has not preempted for it counts as free: no victim pays for that. */
function deficitsIn(books: Books, demand: Amounts, room: (name: string) => number, patient: Reservation[]): Deficit[] {
  const here = patient.filter(({ node, quotas }) => node === books || quotas.some((quota) => quota === books));
  return demand.flatMap(([name, needed]) => {
    const earned = here.reduce((held, each) => held - amountOf(each.demand, name), books.held.get(name) ?? 0);
    const amount = needed - (room(name) + (books.leaving.get(name) ?? 0) - earned);
    return amount > 0 ? { books, name, amount } : [];
  });
}

/** The node on which one task of the task set needs the fewest victims, and of equals the one with the newest candidate. */
function makeRoom(
  tables: TenantTables,
  { job, shape }: TaskSet,
  candidates: Candidate[],
): { node: Node; victims: Allocation[] } | undefined {
  const { demand, isLasting, capable } = shape;
  const patient = [...tables.reservations].filter(({ isEarned }) => !isEarned);
  const inQuotas = job.limits.flatMap((quota) =>
    deficitsIn(quota, demand, (name) => headroomOf(quota, name, isLasting), patient),
  );
  const onNode = (node: Node): Deficit[] => deficitsIn(node, demand, (name) => freeOf(node, name, isLasting), patient);
  const byNode = new Map<Node, Candidate[]>();
  const spare = [...capable].find((node) => onNode(node).length === 0);
  if (spare) byNode.set(spare, []);
  for (const each of candidates)
    if (!byNode.get(each.allocation.node)?.push(each)) byNode.set(each.allocation.node, [each]);
  let best: ReturnType<typeof makeRoom>;
  for (const [node, local] of byNode) {
    if (!capable.has(node)) continue;
    const { victims, isEnough } = choose(inQuotas.length > 0 ? candidates : local, [...inQuotas, ...onNode(node)]);
    if (isEnough && (!best || victims.length < best.victims.length)) best = { node, victims };
    if (best && best.victims.length <= 1) break;
  }
  return best;
}

function* forGuarantees(tables: TenantTables, victims: () => Allocation[]): Generator<Preemption> {
  let asks = 0;
  for (const taskSet of tables.backlog) {
    const { job, shape, queue, reservations } = taskSet;
    const tenant = tenantOf(job);
    const waited = tables.now - (queue.peek()?.since ?? Infinity);
    if (waited < (tenant?.properties.preemptionDelay ?? DEFAULT_DELAY) || shape.bundles) continue;
    if (fitsNow(taskSet) || !tenant) continue;
    // It waits for tasks to end, which is what preemption is to spare it.
    const patient = [...reservations].filter(({ isEarned }) => !isEarned);
    for (const reservation of patient) yield { kind: "unreserve", reservation };
    let hasPreempted = false;
    while (reservations.size < Math.ceil(taskSet.ready / shape.concurrency) && asks < MOST_ASKS) {
      const reach = reachOf(taskSet);
      const room = reach.size > 0 && makeRoom(tables, taskSet, candidatesFor(taskSet, reach, victims()));
      if (!room) break;
      const terms = { owner: taskSet, node: room.node, quotas: job.quotas, demand: shape.demand, isEarned: true };
      const reservation = { ...terms, until: tables.now + taskSet.patience };
      hasPreempted = true;
      asks++;
      yield {
        kind: "preempt",
        victims: room.victims,
        reservation,
        why: `queue ${tenant.id} is under its guarantee`,
      };
    }
    for (const reservation of hasPreempted ? [] : patient) yield { kind: "reserve", reservation };
  }
}

/** Children first, since their victims relieve their parents too. */
function* forMaxima(tables: TenantTables, victims: () => Allocation[]): Generator<Preemption> {
  for (const tenant of [...tables.tenants.values()].sort((a, b) => b.id.length - a.id.length)) {
    const { id, quota, properties, overSince } = tenant;
    const delay = properties.quotaPreemptionDelay;
    if (overSince === null || !delay || tables.now - overSince < delay) continue;
    const deficits = quota.max.flatMap(([name, max]) => {
      const amount = staying(quota, name) - max;
      return amount > 0 ? { books: quota, name, amount } : [];
    });
    const candidates = (deficits.length > 0 ? victims() : []).flatMap((allocation) => {
      const line = pathToRoot(tenantOf(allocation.taskSet.job));
      return line.includes(tenant) && !allocation.isPreempted
        ? { allocation, losers: line.slice(0, line.indexOf(tenant) + 1) }
        : [];
    });
    yield {
      kind: "preempt",
      victims: choose(candidates, deficits).victims,
      reservation: null,
      why: `queue ${id} is over its max`,
    };
  }
}

/** The caller applies each decision before it asks for the next. */
export function* decidePreemptions(tables: TenantTables, policy: PartitionPolicy): Generator<Preemption> {
  let found: Allocation[] | undefined;
  const victims = (): Allocation[] => (found ??= findVictims(tables));
  if (policy.quotaPreemption) yield* forMaxima(tables, victims);
  if (policy.preemption) yield* forGuarantees(tables, victims);
}
