// One scheduling pass. The caller applies each decision before it asks for the next.
import { couldFit, fitsNow, queueQuotaOf, type Quota } from "../state/quotas.js";
import type { Job, Ready, Shape } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { compareReady, headOf, outranks, type ReadyQueue, type TaskSet } from "../state/task-sets.js";
import { NONE } from "../state/lists.js";
import { extendChains } from "./chains.js";
import type { Decision } from "./decisions.js";
import { place } from "./locality.js";
import { queueTasks } from "./queueing.js";
import { isStarved, planReservation, redeemReservations } from "./reserving.js";
import { FairTurns } from "./turns.js";
import { amountOf, CPU } from "../protocol/resources.js";

interface Candidate {
  entry: Ready;
  queue: ReadyQueue;
}

/** Tasks that share executors and ask for no CPU fill one before they get another, since each costs a process. */
function isDense({ shape }: TaskSet): boolean {
  return shape.concurrency > 1 && amountOf(shape.demand, CPU) === 0;
}

/** A task whose inputs are on a node with room; else the task set's first. */
function candidateIn(tables: Tables, taskSet: TaskSet): Candidate | undefined {
  const { roomy } = taskSet.shape;
  if (!fitsNow(taskSet)) return undefined;
  const head = headOf(tables, taskSet);
  if (head && tables.hooks.isAhead(tables, head.task)) return undefined;
  for (const node of roomy.size < taskSet.near.size ? roomy : taskSet.near.keys()) {
    const queue = taskSet.near.get(node);
    const entry = queue?.peek();
    if (!queue || !entry) taskSet.near.delete(node);
    else if (roomy.has(node) && !outranks(head, entry)) return { entry, queue };
  }
  return head && { entry: head, queue: taskSet.queue };
}

/** What has long been overtaken keeps room for itself, in its job's turn. */
function* reserveFor(tables: Tables, taskSets: TaskSet[], best: Ready | undefined): Generator<Decision> {
  for (const taskSet of taskSets) {
    const head = taskSet.queue.peek();
    const reservation = head && !outranks(best, head) && planReservation(tables, taskSet);
    if (reservation) yield reservation === "never" ? { kind: "postpone", taskSet } : { kind: "reserve", reservation };
  }
}

function bestOf(tables: Tables, job: Job): Candidate | undefined {
  let best: Candidate | undefined;
  for (const taskSet of job.taskSets.values()) {
    const candidate = candidateIn(tables, taskSet);
    if (candidate && (!best || compareReady(candidate.entry, best.entry) < 0)) best = candidate;
  }
  return best;
}

/** When small tasks end all at once, a large one fits until the next small one starts, and must reserve right then. */
function* reserveBehind(tables: Tables, started: Ready, waiting: Set<TaskSet>): Generator<Decision> {
  const { job } = started.taskSet;
  for (const taskSet of waiting) {
    if (fitsNow(taskSet) || taskSet.job.profile.priority < job.profile.priority) continue;
    waiting.delete(taskSet);
    if (isStarved(tables, taskSet)) yield* reserveFor(tables, [taskSet], taskSet.job === job ? started : undefined);
  }
}

function hasAnyRoom(shapes: Set<Shape>): boolean {
  for (const { roomy } of shapes) if (roomy.size > 0) return true;
  return false;
}

/** As the pass begins, `shapes` have room, and `fitting` has by queue the starved task sets among theirs. */
function* startTasks(
  tables: Tables,
  jobs: Set<Job>,
  shapes: Set<Shape>,
  starved: Map<Job, TaskSet[]>,
  fitting: Map<Quota | undefined, Set<TaskSet>>,
): Generator<Decision> {
  const contenders = new Set([...jobs, ...starved.keys()]);
  const turns = tables.hooks.turns(tables, contenders, starved) || new FairTurns(tables, contenders);
  for (let job = turns.next(); job; job = turns.next()) {
    const taskSets = starved.get(job);
    const best = bestOf(tables, job);
    if (taskSets) {
      yield* reserveFor(tables, taskSets, best?.entry);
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
    if (isDense(entry.taskSet)) yield* queueTasks(tables, entry.taskSet, () => true);
    const waiting = fitting.get(queueQuotaOf(job));
    if (waiting) yield* reserveBehind(tables, entry, waiting);
    turns.done(true);
  }
}

function* startWhatFits(tables: Tables): Generator<Decision> {
  yield* redeemReservations(tables);
  yield* tables.hooks.decide(tables) || NONE;
  const jobs = new Set<Job>();
  const shapes = new Set<Shape>();
  const blocked: TaskSet[] = [];
  const fitting = new Map<Quota | undefined, Set<TaskSet>>();
  for (const taskSet of tables.backlog) {
    const { job } = taskSet;
    if (!fitsNow(taskSet)) {
      blocked.push(taskSet);
      continue;
    }
    jobs.add(job);
    shapes.add(taskSet.shape);
    if (isStarved(tables, taskSet) && !fitting.get(queueQuotaOf(job))?.add(taskSet))
      fitting.set(queueQuotaOf(job), new Set([taskSet]));
  }
  const starved = new Map<Job, TaskSet[]>();
  for (const taskSet of blocked) {
    const { job, shape, queue } = taskSet;
    const entry = !couldFit(taskSet) && !job.warned.has(shape.key) && queue.peek();
    if (entry) yield { kind: "unfit", entry };
    if (jobs.size > 0 && isStarved(tables, taskSet) && !starved.get(job)?.push(taskSet)) starved.set(job, [taskSet]);
  }
  if (jobs.size > 0) yield* startTasks(tables, jobs, shapes, starved, fitting);
}

export function* decide(tables: Tables): Generator<Decision> {
  const firstSerial = tables.nextSerial;
  for (const taskSet of tables.backlog) if (isDense(taskSet)) yield* queueTasks(tables, taskSet, () => false);
  yield* startWhatFits(tables);
  for (const taskSet of tables.backlog) yield* queueTasks(tables, taskSet, ({ serial }) => serial >= firstSerial);
  yield* extendChains(tables);
}
