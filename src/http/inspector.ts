import { may } from "../protocol/access.js";
import type { Grants, Viewer } from "../protocol/access.js";
import { ConnectionError, UsageError } from "../protocol/errors.js";
import type { Topic } from "../protocol/events.js";
import type { Frame } from "../protocol/frames.js";
import { DEFAULT_PARTITION, partitionOf } from "../protocol/ids.js";
import type { Millis } from "../protocol/ids.js";
import type { NodeCommand } from "../protocol/messages.js";
import type { Answered, Answers, Question } from "../protocol/questions.js";
import { mergeStatus } from "../protocol/status.js";
import type { Status } from "../protocol/status.js";
import { clip } from "../protocol/thrown.js";
import { show } from "../protocol/units.js";
import type { ExecutorLog } from "../protocol/usage.js";
import { describePlacement } from "../protocol/views.js";
import type { Explanation, Filter, JobView, ListName, Page, Rows, TaskEvent } from "../protocol/views.js";
import type { Patience } from "../replica/ask.js";
import { Forbidden, NotFound } from "./errors.js";
import { History } from "./history.js";
import type { EventFilter, Recorded } from "./history.js";
import type { Source } from "./source.js";
import { spansOf } from "./timeline.js";
import type { Span } from "./timeline.js";

/** A filter that matches little gets a short page after this long. */
const LIST_PATIENCE: Millis = 400;
const NODE_PATIENCE: Millis = 10_000;
const GRANTS_LIFE: Millis = 2000;
const SHOWN_ATTEMPTS = 50;

/** Null is an administrator. */
export type Who = Viewer | null;

function noHolder(partition: string): never {
  throw new ConnectionError(`No replica holds partition ${show(partition)}: start one with "heddle scheduler".`);
}

function unknown(what: string, id: string): NotFound {
  return new NotFound(
    `There is no ${what} ${show(clip(id, 200))}, now or in the history: check the id with "heddle list".`,
  );
}

/** All that operators ask of a cluster, for the HTTP API and the commands alike. */
export class Inspector {
  readonly history: History;
  private readonly grants = new Map<string, { grants: Promise<Grants>; at: Millis }>();

  constructor(readonly source: Source) {
    this.history = new History(
      source,
      async (id) => (await this.ask(partitionOf(id), { op: "job", id }, null)) ?? undefined,
    );
  }

  async ask<Asking extends Question>(partition: string, question: Asking, who: Who): Promise<Answers[Asking["op"]]> {
    return ((await this.tryAsk(partition, question, who)) ?? noHolder(partition)).answer;
  }

  /** Undefined if no replica holds the partition. */
  async tryAsk<Asking extends Question>(
    partition: string,
    question: Asking,
    who: Who,
  ): Promise<{ answer: Answers[Asking["op"]]; holder: string } | undefined> {
    const grants = await this.grantsOf(partition, who);
    const asked = await this.source.ask(partition, (address) => ({ kind: "question", address, grants, question }));
    if (!asked) return undefined;
    const frame = asked.frame as Answered;
    if (frame.type === "answer")
      return { answer: JSON.parse(frame.json) as Answers[Asking["op"]], holder: asked.holder };
    throw frame.isForbidden
      ? new Forbidden(frame.message)
      : new Error(`The scheduler could not answer: ${frame.message}`);
  }

  async grantsOf(partition: string, viewer: Who): Promise<Grants | null> {
    if (!viewer) return null;
    const now = performance.now();
    for (const [key, { at }] of this.grants) if (now - at > GRANTS_LIFE) this.grants.delete(key);
    const { user, groups } = viewer;
    const key = JSON.stringify([partition, user, groups]);
    const known = this.grants.get(key) ?? {
      grants: this.ask(partition, { op: "grants", viewer: { user, groups } }, null),
      at: now,
    };
    this.grants.set(key, known);
    return known.grants;
  }

  /** `name` if it is one of the cluster's. */
  async partition(name: string): Promise<string> {
    const all = await this.source.partitions();
    if (all.includes(name)) return name;
    throw new NotFound(`There is no partition ${show(clip(name, 80))}: the cluster has ${all.join(", ")}.`);
  }

  /** A partition that no replica holds is named, and has nothing else. */
  async status(who: Who): Promise<Status> {
    const part = async (name: string): Promise<Status> => {
      const asked = await this.tryAsk(name, { op: "status" }, who).catch((error: unknown) => {
        if (!(error instanceof ConnectionError)) throw error;
      });
      return { ...(asked?.answer ?? mergeStatus([])), partitions: [{ name, holder: asked?.holder ?? null }] };
    };
    return mergeStatus(await Promise.all((await this.source.partitions()).map(part)));
  }

  /** Goes through the partitions in turn, unless one is named or the filter's job is in one. */
  async list<Name extends ListName>(
    list: Name,
    options: Filter & { partition?: string | undefined; limit: number; after?: string | undefined },
    who: Who,
  ): Promise<Page<Rows[Name]>> {
    const { partition: named, limit, after: given, job, name, state, node, queue } = options;
    const only = job === undefined ? named && (await this.partition(named)) : await this.partitionOf(job, "job");
    const partitions = only ? [only] : await this.source.partitions();
    const [, first, inner] = /^([\w-]+)\/(.*)$/s.exec(given ?? `${partitions[0]}/`) ?? [];
    let [index, after] = [partitions.indexOf(first ?? ""), inner || null];
    if (index < 0)
      throw new UsageError(
        `The cursor ${show(clip(given ?? "", 80))} is not one of this list's: leave it out to start again.`,
      );
    if (job !== undefined) await this.checkJob(job, who);
    const rows: Rows[Name][] = [];
    const deadline = performance.now() + LIST_PATIENCE;
    do {
      const question = {
        op: "list",
        list,
        filter: { job, name, state, node, queue },
        limit: limit - rows.length,
        after,
      } as const;
      const page = await this.ask(partitions[index] as string, question, who);
      rows.push(...(page.rows as Rows[Name][]));
      after = page.next;
      if (after === null) index++;
    } while (index < partitions.length && rows.length < limit && performance.now() < deadline);
    return { rows, next: index < partitions.length ? `${partitions[index]}/${after ?? ""}` : null };
  }

  async job(id: string, who: Who): Promise<JobView> {
    const partition = await this.partitionOf(id, "job");
    const live = await this.ask(partition, { op: "job", id }, who);
    if (live) return live;
    const last = await this.history.lastOfJob(id);
    if (!last) throw unknown("job", id);
    await this.checkJob(id, who);
    const { name, queue, user, cause = null, progress = [] } = last;
    const sum = (outcome: "finished" | "failed"): number => progress.reduce((total, each) => total + each[outcome], 0);
    return {
      id,
      name,
      partition,
      queue,
      user,
      state: "ended",
      tags: {},
      tasks: 0,
      finished: sum("finished"),
      failed: sum("failed"),
      cause,
      progress,
      graph: null,
    };
  }

  async explain(id: string, who: Who): Promise<Explanation> {
    const partition = await this.partitionOf(id, "task or object");
    const live = await this.ask(partition, { op: "explain", id }, who);
    const attempts: TaskEvent[] = [];
    // A task that has never run has no events, and looking for them would read the whole history.
    const made = live?.task
      ? live.task.attempt - Number(live.task.state === "running")
      : live && live.object?.creator === null
        ? 0
        : 1;
    for await (const event of made > 0
      ? this.history.before(partition, "tasks", { id: id.replace(/:\d+$/, "") }, null)
      : []) {
      if (attempts.unshift(event) === SHOWN_ATTEMPTS || event.attempt <= (event.type === "cancelled" ? 0 : 1)) break;
    }
    const job = live?.job ?? attempts[0]?.job;
    if (job === undefined) throw unknown("task or object", id);
    if (!live) await this.checkJob(job, who);
    const last = attempts.findLast(({ placed }) => placed);
    const placement = live?.placement ?? (last?.node && last.placed ? describePlacement(last.node, last.placed) : null);
    return { id, job, task: null, object: null, through: [], reason: null, ...live, placement, attempts };
  }

  /** A job, a task or an actor. False if it had ended already. */
  async cancel(id: string, force: boolean, by: string, who: Who): Promise<boolean> {
    const wasRunning = await this.ask(
      await this.partitionOf(id, "job, task or actor"),
      { op: "cancel", id, force, by },
      who,
    );
    if (wasRunning === null) await (id.split(".").length > 2 ? this.explain(id, who) : this.job(id, who));
    return wasRunning ?? false;
  }

  /** The last `limit` attempts of a job, or of a partition. */
  async timeline(
    {
      job,
      partition = DEFAULT_PARTITION,
      limit,
    }: { job?: string | undefined; partition?: string | undefined; limit: number },
    who: Who,
  ): Promise<Span[]> {
    if (job !== undefined) await this.job(job, who);
    const name = await this.partition(job === undefined ? partition : partitionOf(job));
    const events: Recorded<"tasks">[] = [];
    for await (const event of this.history.before(name, "tasks", { job }, await this.grantsOf(name, who)))
      if (events.push(event) === limit) break;
    return spansOf(events);
  }

  /** A topic's events, newest first. */
  async events<Of extends Topic>(
    topic: Of,
    options: EventFilter & { partition?: string | undefined; limit: number; before?: number | undefined },
    who: Who,
  ): Promise<Page<Recorded<Of>>> {
    const { limit, before, job, id } = options;
    const partition = await this.partition(options.partition ?? partitionOf(job ?? id ?? DEFAULT_PARTITION));
    if (job !== undefined) await this.checkJob(job, who);
    const rows: Recorded<Of>[] = [];
    for await (const event of this.history.before(
      partition,
      topic,
      options,
      await this.grantsOf(partition, who),
      before,
    ))
      if (rows.push(event) === limit) return { rows, next: `${event.cursor}` };
    return { rows, next: null };
  }

  /** Gives an operator's word to the nodes of a name, in every partition. */
  async command(
    name: string,
    command: Exclude<NodeCommand, { op: "logs" }>,
  ): Promise<{ nodes: number; attempts: number }> {
    const sum = { nodes: 0, attempts: 0 };
    for (const frame of await this.askNodes(name, command)) {
      sum.nodes += frame.type === "done" ? frame.nodes : 0;
      sum.attempts += frame.type === "done" ? frame.attempts : 0;
    }
    return sum;
  }

  /** The last `bytes` that one executor of a node has written, or with no `pid` each. */
  async logs(name: string, pid: number | null, bytes: number): Promise<ExecutorLog[]> {
    const error = new ConnectionError(`Node ${show(name)} did not answer: see whether "heddle status" still has it.`);
    const frames = await this.askNodes(name, { op: "logs", pid, bytes }, { timeout: NODE_PATIENCE, error });
    return frames.flatMap((frame) => (frame.type === "logs" ? frame.logs : []));
  }

  /** Throws if the job is another tenant's. */
  async checkJob(job: string, who: Who): Promise<void> {
    if (!who || may(await this.grantsOf(partitionOf(job), who), "see", await this.history.ownerOf(job))) return;
    throw new Forbidden(`${job} belongs to another tenant: ask to be put in the submitacl or adminacl of its queue.`);
  }

  /** The answer of each partition that has a node of this name. There is one at least. */
  private async askNodes(name: string, command: NodeCommand, patience?: Patience): Promise<Frame[]> {
    const frames: Frame[] = [];
    for (const partition of await this.source.partitions()) {
      const { frame } =
        (await this.source.ask(partition, (address) => ({ kind: "node", address, name, command }), patience)) ??
        noHolder(partition);
      if (frame.type !== "done" || frame.nodes > 0) frames.push(frame);
    }
    if (frames.length === 0) throw new NotFound(`No node is named ${show(name)}: see "heddle status".`);
    return frames;
  }

  private async partitionOf(id: string, what: string): Promise<string> {
    if ((await this.source.partitions()).includes(partitionOf(id))) return partitionOf(id);
    throw unknown(what, id);
  }
}
