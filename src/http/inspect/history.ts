// Reads the capped streams of events, as one viewer may see them.
import { type Grants, may, type Owner } from "../../protocol/access.js";
import type { EventPage, Topic } from "../../protocol/events.js";
import { partitionOf } from "../../protocol/ids.js";
import type { Recorded } from "../../protocol/views.js";
import type { Source } from "../source.js";

const KNOWN_JOBS = 10_000;

export interface EventFilter {
  job?: string | undefined;
  /** The id of a task, a job, an actor or a node. */
  id?: string | undefined;
  type?: string | undefined;
  node?: string | undefined;
  /** A part of its text, its name or its cause, in any letter case. */
  search?: string | undefined;
}

function* eventsOf<Of extends Topic>({ at, last, events }: EventPage): Generator<Recorded<Of>> {
  for (const [index, event] of events.entries())
    yield { ...event, at, cursor: last - events.length + 1 + index } as unknown as Recorded<Of>;
}

function jobOf(topic: Topic, event: Recorded): string | undefined {
  return topic === "jobs" ? (event as Recorded<"jobs">).id : "job" in event ? event.job : undefined;
}

function isMatch(topic: Topic, event: Recorded, { job, id, type, node, search }: EventFilter): boolean {
  const field = (name: string): unknown => Reflect.get(event, name);
  return (
    (job === undefined || jobOf(topic, event) === job) &&
    (id === undefined || (field("task") ?? field("id")) === id) &&
    (type === undefined || type.split(",").includes(event.type)) &&
    (node === undefined || (field("node") ?? (jobOf(topic, event) === undefined && field("name"))) === node) &&
    (search === undefined ||
      ["text", "name", "cause", "message"].some((name) =>
        `${field(name) ?? ""}`.toLowerCase().includes(search.toLowerCase()),
      ))
  );
}

export class History {
  /** A job's queue and user never change. */
  private readonly owners = new Map<string, Owner | undefined>();

  /** `liveOwner` finds a job that has not ended. */
  constructor(
    private readonly source: Source,
    private readonly liveOwner: (job: string) => Promise<Owner | undefined>,
  ) {}

  /** Newest first. */
  async *before<Of extends Topic>(
    partition: string,
    topic: Of,
    filter: EventFilter,
    grants: Grants | null,
    cursor = Infinity,
  ): AsyncGenerator<Recorded<Of>> {
    for await (const page of this.source.eventsBefore(
      partition,
      topic,
      cursor,
      filter.id ?? filter.job ?? filter.node,
    )) {
      const events = [...eventsOf<Of>(page)].filter((event) => event.cursor < cursor);
      yield* await this.visibleMatches(topic, events.reverse(), filter, grants);
    }
  }

  /** The next few, oldest first, with the cursor to go on from, and how many the cap has taken since `cursor`. */
  async after<Of extends Topic>(
    partition: string,
    topic: Of,
    filter: EventFilter,
    grants: Grants | null,
    cursor: number,
  ): Promise<{ events: Recorded<Of>[]; cursor: number; missed: number }> {
    const pages = await this.source.eventsAfter(partition, topic, cursor);
    const events = pages.flatMap((page) => [...eventsOf<Of>(page)]).filter((event) => event.cursor > cursor);
    const last = events.at(-1)?.cursor ?? cursor;
    return {
      events: await this.visibleMatches(topic, events, filter, grants),
      cursor: last,
      missed: last - cursor - events.length,
    };
  }

  /** The number of the topic's last stored event. */
  async latest(partition: string, topic: Topic): Promise<number> {
    for await (const { last } of this.source.eventsBefore(partition, topic, Infinity)) return last;
    return 0;
  }

  /** The last that was recorded of a job. */
  async lastOfJob(id: string): Promise<Recorded<"jobs"> | undefined> {
    for await (const event of this.before(partitionOf(id), "jobs", { id }, null)) return event;
    return undefined;
  }

  /** Undefined for a job that the history has forgotten, or that has yet to start. Only the first is final. */
  async ownerOf(job: string, hasStarted = false): Promise<Owner | undefined> {
    if (this.owners.has(job)) return this.owners.get(job);
    const found = (await this.liveOwner(job)) ?? (await this.lastOfJob(job));
    if (!found && !hasStarted) return undefined;
    if (this.owners.size >= KNOWN_JOBS) this.owners.clear();
    this.owners.set(job, found && { queue: found.queue, user: found.user });
    return this.owners.get(job);
  }

  private async visibleMatches<Of extends Topic>(
    topic: Of,
    events: Recorded<Of>[],
    filter: EventFilter,
    grants: Grants | null,
  ): Promise<Recorded<Of>[]> {
    const matching = events.filter((event) => isMatch(topic, event, filter));
    if (!grants) return matching;
    if (topic === "jobs") return matching.filter((event) => may(grants, "see", event as Recorded<"jobs">));
    const visible = new Set<string | undefined>([undefined]);
    for (const job of new Set(matching.map((event) => jobOf(topic, event))))
      if (job !== undefined && may(grants, "see", await this.ownerOf(job, true))) visible.add(job);
    return matching.filter((event) => visible.has(jobOf(topic, event)));
  }
}
