// One scheduling pass. The caller applies each decision before it asks for the next.
import type { Millis } from "../protocol/ids.js";
import { amountOf, CPU, ONE } from "../protocol/resources.js";
import { canRead } from "../state/credit.js";
import type { Bundle } from "../state/groups.js";
import { compareReady } from "../state/lanes.js";
import type { Lane, ReadyQueue } from "../state/lanes.js";
import { accountOf } from "../state/ledger.js";
import { NONE } from "../state/lists.js";
import { allows, fitsNow, isOverdrawn, tooSmallFor } from "../state/quotas.js";
import type { Allocation, Job, Node, Ready, Sender, Shape, Task } from "../state/records.js";
import type { Reservation } from "../state/reservations.js";
import { freeOf, SLOTS_PER_CPU } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { nextLink } from "./chains.js";
import { expectedOn } from "./durations.js";
import { place } from "./locality.js";
import { isStarved, planReservation, redeemReservations, replacePlaceholders } from "./reserving.js";
import { Turns } from "./turns.js";

/** Work queued behind an allocation covers this much: the time for which results are gathered, and a slow round trip. */
const QUEUE_MILLIS: Millis = 150;

export type Decision =
  /** On a new allocation. */
  | { kind: "start"; entry: Ready; node: Node }
  | { kind: "queue"; entry: Ready; allocation: Allocation }
  /** Ahead of its inputs, which the last attempt there makes. */
  | { kind: "chain"; task: Task; allocation: Allocation }
  /** It waits for a busy node that has its inputs. */
  | { kind: "linger"; entry: Ready; until: Millis }
  /** Other work wants the room, so the allocation takes no more. */
  | { kind: "seal"; allocation: Allocation }
  | { kind: "unfit"; entry: Ready }
  /** In the place of its gang's placeholder. */
  | { kind: "replace"; entry: Ready; bundle: Bundle }
  | { kind: "reserve" | "unreserve"; reservation: Reservation }
  /** No reservation would help it for now. */
  | { kind: "postpone"; lane: Lane };

interface Candidate {
  entry: Ready;
  queue: ReadyQueue;
}

/** Drops lingering tasks from the front: their timers put them back. */
export function headOf(tables: Tables, { queue }: Lane): Ready | undefined {
  for (let head = queue.peek(); head; queue.pop(), head = queue.peek()) {
    if (head.linger === null || head.linger <= tables.now) return head;
  }
  return undefined;
}

function outranks(a: Ready | undefined, b: Ready): boolean {
  return a !== undefined && a.task.spec.task.priority > b.task.spec.task.priority;
}

/** A task whose inputs are on a node with room; else the lane's first. */
function candidateIn(tables: Tables, lane: Lane): Candidate | undefined {
  const { roomy } = lane.shape;
  if (!fitsNow(lane)) return undefined;
  const head = headOf(tables, lane);
  for (const node of roomy.size < lane.near.size ? roomy : lane.near.keys()) {
    const queue = lane.near.get(node);
    const entry = queue?.peek();
    if (!queue || !entry) lane.near.delete(node);
    else if (roomy.has(node) && !outranks(head, entry)) return { entry, queue };
  }
  return head && { entry: head, queue: lane.queue };
}

/** What has long been overtaken keeps room for itself, in its job's turn. */
function* reserveFor(tables: Tables, lanes: Lane[], best: Ready | undefined): Generator<Decision> {
  for (const lane of lanes) {
    const head = lane.queue.peek();
    const reservation = head && !outranks(best, head) && planReservation(tables, lane);
    if (reservation) yield reservation === "never" ? { kind: "postpone", lane } : { kind: "reserve", reservation };
  }
}

function bestOf(tables: Tables, job: Job): Candidate | undefined {
  let best: Candidate | undefined;
  for (const lane of job.lanes.values()) {
    const candidate = candidateIn(tables, lane);
    if (candidate && (!best || compareReady(candidate.entry, best.entry) < 0)) best = candidate;
  }
  return best;
}

/** When small tasks end all at once, a large one fits until the next small one starts, and must reserve right then. */
function* reserveBehind(tables: Tables, started: Ready, waiting: Set<Lane>): Generator<Decision> {
  const { job } = started.lane;
  for (const lane of waiting) {
    if (fitsNow(lane) || lane.job.profile.priority < job.profile.priority) continue;
    waiting.delete(lane);
    if (isStarved(tables, lane)) yield* reserveFor(tables, [lane], lane.job === job ? started : undefined);
  }
}

function hasAnyRoom(shapes: Set<Shape>): boolean {
  for (const { roomy } of shapes) if (roomy.size > 0) return true;
  return false;
}

/** As the pass begins, `shapes` have room, and `fitting` has by queue the starved lanes among theirs. */
function* startTasks(
  tables: Tables,
  jobs: Set<Job>,
  shapes: Set<Shape>,
  starved: Map<Job, Lane[]>,
  fitting: Map<Job["tenant"], Set<Lane>>,
): Generator<Decision> {
  const turns = new Turns(tables, new Set([...jobs, ...starved.keys()]), starved);
  for (let job = turns.next(); job; job = turns.next()) {
    const lanes = starved.get(job);
    const best = bestOf(tables, job);
    if (lanes) {
      yield* reserveFor(tables, lanes, best?.entry);
      starved.delete(job);
      turns.done(true);
      continue;
    }
    if (!best) {
      // Most jobs have not had their turn when the nodes are full.
      if (starved.size === 0 && !hasAnyRoom(shapes)) return;
      turns.done(false);
      continue;
    }
    const { entry, queue } = best;
    queue.pop();
    const placement = place(tables, entry);
    if ("node" in placement) yield { kind: "start", entry, node: placement.node };
    else yield { kind: "linger", entry, until: placement.lingerUntil };
    const waiting = fitting.get(job.tenant);
    if (waiting) yield* reserveBehind(tables, entry, waiting);
    turns.done(true);
  }
}

function isWanted(tables: Tables, allocation: Allocation): boolean {
  const { node, lane, bundle } = allocation;
  const account = accountOf(allocation);
  if (!lane.shape.capable.has(node) || account.resuming.size > 0 || bundle?.group.isRemoved) return true;
  if (allocation.isPreempted || lane.shape.demand.some(([name]) => freeOf(account, name) < 0)) return true;
  if (!bundle && lane.job.limits.some(isOverdrawn)) return true;
  if (!bundle) for (const group of tables.pendingGroups) if (group.isFeasible) return true;
  for (const other of tables.backlog) {
    const competes = bundle ? other.shape.bundles?.has(bundle) : !other.shape.bundles;
    if (other === lane || !competes || other.shape.capable.size === 0) continue;
    // One that its own quota holds back gains nothing, unless this allocation counts against that quota.
    const short = bundle
      ? NONE
      : other.job.limits.filter((quota) => !allows(quota, other.shape.demand, other.shape.isLasting));
    if (short.length > 0 ? short.every((quota) => lane.job.limits.includes(quota)) : other.shape.capable.has(node))
      return true;
  }
  return false;
}

function isFull({ lane, load, attempts }: Allocation): boolean {
  const { concurrency, demand } = lane.shape;
  if (concurrency > 1) return attempts >= concurrency;
  // Allocations that share a CPU share its queue too, or all else on the node would wait that many times as long.
  const cpus = Math.min(1, Math.max(amountOf(demand, CPU) / ONE, 1 / SLOTS_PER_CPU));
  return load >= cpus * QUEUE_MILLIS && attempts > 1;
}

function* fill(tables: Tables, allocation: Allocation, share: number): Generator<Decision> {
  const { lane, node } = allocation;
  const sender = tables.senders.get(node.id) as Sender;
  for (let count = 0; count < share && canRead(tables, sender); count++) {
    if (isFull(allocation)) return void lane.open.delete(allocation);
    const head = headOf(tables, lane);
    const near = lane.near.get(node)?.peek();
    const entry = near && !outranks(head, near) ? near : head;
    // A task that cannot queue is waiting for room of its own, which it would never get behind a refilled queue.
    if (entry && lane.shape.concurrency === 1 && expectedOn(node, entry.task) === Infinity)
      return yield { kind: "seal", allocation };
    if (!entry) return;
    yield { kind: "queue", entry, allocation };
  }
}

/**
 * Short tasks queue behind allocations, which hides the round trip between one task's end and the next's start.
 * Tasks with a `concurrency` join them in the same way.
 */
function* queueTasks(tables: Tables, lane: Lane, isNew: (allocation: Allocation) => boolean): Generator<Decision> {
  const share = lane.shape.concurrency > 1 ? lane.ready : Math.ceil(lane.ready / lane.open.size);
  for (const allocation of lane.open) {
    if (lane.ready === 0) return;
    const wanted = isWanted(tables, allocation);
    if (!allocation.lent && (!wanted || isNew(allocation))) yield* fill(tables, allocation, share);
    if (wanted) yield { kind: "seal", allocation };
  }
}

function* startWhatFits(tables: Tables): Generator<Decision> {
  yield* redeemReservations(tables);
  yield* replacePlaceholders(tables);
  const jobs = new Set<Job>();
  const shapes = new Set<Shape>();
  const blocked: Lane[] = [];
  const fitting = new Map<Job["tenant"], Set<Lane>>();
  for (const lane of tables.backlog) {
    const { job } = lane;
    if (!fitsNow(lane)) {
      blocked.push(lane);
      continue;
    }
    jobs.add(job);
    shapes.add(lane.shape);
    if (isStarved(tables, lane) && !fitting.get(job.tenant)?.add(lane)) fitting.set(job.tenant, new Set([lane]));
  }
  const starved = new Map<Job, Lane[]>();
  for (const lane of blocked) {
    const { job, shape, queue } = lane;
    const isUnfit = shape.capable.size === 0 || (!shape.bundles && tooSmallFor(job.limits, shape.demand));
    const entry = isUnfit && !job.warned.has(shape.key) && queue.peek();
    if (entry) yield { kind: "unfit", entry };
    if (jobs.size > 0 && isStarved(tables, lane) && !starved.get(job)?.push(lane)) starved.set(job, [lane]);
  }
  if (jobs.size > 0) yield* startTasks(tables, jobs, shapes, starved, fitting);
}

/** Only while nothing else waits for the room, which a chain could keep for ever. */
function* extendChains(tables: Tables): Generator<Decision> {
  for (const allocation of tables.chains) {
    const { lane, node, tail } = allocation;
    const isOpen =
      tail &&
      allocation.load < Infinity &&
      tables.allocations.holds(allocation) &&
      lane.ready === 0 &&
      lane.job.phase !== "ending";
    let task = isOpen && !isFull(allocation) && nextLink(allocation);
    if (task && isWanted(tables, allocation)) task = undefined;
    const sender = tables.senders.get(node.id) as Sender;
    for (; task && canRead(tables, sender); task = !isFull(allocation) && nextLink(allocation))
      yield { kind: "chain", task, allocation };
    tables.chains.delete(allocation);
  }
}

export function* decide(tables: Tables): Generator<Decision> {
  const firstSerial = tables.nextSerial;
  yield* startWhatFits(tables);
  for (const lane of tables.backlog) yield* queueTasks(tables, lane, ({ serial }) => serial >= firstSerial);
  yield* extendChains(tables);
}
