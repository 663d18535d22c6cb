import { type Grants, may, type Viewer } from "../../protocol/access.js";
import { ConnectionError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION, type Millis, partitionOf } from "../../protocol/ids.js";
import type { Answered, Answers, Question } from "../../protocol/questions.js";
import { mergeStatus, type Status } from "../../protocol/status.js";
import { clip, show } from "../../protocol/units.js";
import { Forbidden, noLeader, NotFound, unknownId } from "../errors.js";
import { type EventFilter, History } from "./history.js";
import type { Source } from "../source.js";

const GRANTS_LIFE: Millis = 2000;

/** Null is an administrator. */
export type Who = Viewer | null;

/** Asks a cluster's leaders with a viewer's grants, for the HTTP API and the commands alike. */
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
    const asked = await this.tryAsk(partition, question, who);
    if (!asked) throw noLeader(partition);
    return asked.answer;
  }

  /** Undefined if no replica holds the partition. */
  async tryAsk<Asking extends Question>(
    partition: string,
    question: Asking,
    who: Who,
  ): Promise<{ answer: Answers[Asking["op"]]; leader: string } | undefined> {
    const grants = await this.grantsOf(partition, who);
    const asked = await this.source.ask(partition, (address) => ({ kind: "question", address, grants, question }));
    if (!asked) return undefined;
    const frame = asked.frame as Answered;
    if (frame.type === "answer")
      return { answer: JSON.parse(frame.json) as Answers[Asking["op"]], leader: asked.holder };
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

  /** The partition that an id names, if it is one of the cluster's. `what` says what it should be the id of. */
  async partitionOf(id: string, what: string): Promise<string> {
    if ((await this.source.partitions()).includes(partitionOf(id))) return partitionOf(id);
    throw unknownId(what, id);
  }

  /** The partition whose history a filter is about. Throws if its job is another tenant's. */
  async partitionOfEvents(
    { partition, job, id }: EventFilter & { partition?: string | undefined },
    who: Who,
  ): Promise<string> {
    const name = await this.partition(partition ?? partitionOf(job ?? id ?? DEFAULT_PARTITION));
    if (job !== undefined) await this.checkJob(job, who);
    return name;
  }

  /** A partition that no replica holds is named, and has nothing else. */
  async status(who: Who): Promise<Status> {
    const part = async (name: string): Promise<Status> => {
      const asked = await this.tryAsk(name, { op: "status" }, who).catch((error: unknown) => {
        if (!(error instanceof ConnectionError)) throw error;
      });
      return { ...(asked?.answer ?? mergeStatus([])), partitions: [{ name, holder: asked?.leader ?? null }] };
    };
    return mergeStatus(await Promise.all((await this.source.partitions()).map(part)));
  }

  /** Throws if the job is another tenant's. */
  async checkJob(job: string, who: Who): Promise<void> {
    if (!who || may(await this.grantsOf(partitionOf(job), who), "see", await this.history.ownerOf(job))) return;
    throw new Forbidden(`${job} belongs to another tenant: ask to be put in the submitacl or adminacl of its queue.`);
  }
}
