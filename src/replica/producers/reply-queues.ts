// Producers' BullMQ reply queues. They are in heddle's Redis, so what waits in them has a bound and an end.
import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { openForeignQueue, queueKey } from "../../broker/bullmq.js";
import { ConnectionError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { formatSize, KIB } from "../../protocol/units.js";
import { clusterKeys } from "../../store/keys.js";
import { runScript } from "../../store/redis.js";

const OPEN_QUEUES = 256;
/** What BullMQ stores for a job besides its data. */
const JOB_BYTES = KIB / 2;
/** How long an answer waits for its reader after its key has expired. */
const UNREAD_FOR: Millis = 24 * 3_600_000;
const TIDY_INTERVAL: Millis = 60_000;
const JOB_OPTIONS = { removeOnComplete: true, removeOnFail: { count: 20 } };

export interface OutgoingAnswer {
  id: string;
  json: object;
  expires: Millis;
}

export class ReplyQueues {
  private readonly queues = new Map<string, Queue>();
  private readonly index: string;
  private readonly timer = setInterval(() => void this.tidy(Date.now()).catch(() => {}), TIDY_INTERVAL).unref();

  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
  ) {
    this.index = clusterKeys(redis, cluster).replyQueues;
  }

  /** Adds those that fit in `room` bytes beside what waits there. Gives, for each, why it was not added, or undefined. */
  async add(name: string, answers: OutgoingAnswer[], room: number): Promise<unknown[]> {
    const { redis, index, cluster } = this;
    const ends = Math.max(...answers.map(({ expires }) => expires)) + UNREAD_FOR;
    let waiting = await runScript<number>(
      redis,
      "answering",
      [index, `${queueKey(redis, cluster, name)}wait`],
      [name, ends],
    );
    // Those that wait are taken to be as large as the one that would join them.
    const fits = answers.map(({ json }) => waiting * (JOB_BYTES + JSON.stringify(json).length) < room && ++waiting > 0);
    // With its id, an answer that is sent twice in a failover is one job while it waits.
    const jobs = answers.map(({ id, json }) => ({
      name: "answer",
      data: json,
      opts: { ...JOB_OPTIONS, jobId: `answer-${id}` },
    }));
    if (fits.includes(true)) await this.queue(name).addBulk(jobs.filter((_, at) => fits[at]));
    const full = `It has about ${formatSize(room)} of unread answers: start its reader, or add more.`;
    const refusal = fits.includes(false) ? new ConnectionError(full) : undefined;
    return fits.map((each) => (each ? undefined : refusal));
  }

  /** Removes the answers whose time is over. */
  async tidy(now: Millis): Promise<void> {
    const { redis, index, cluster } = this;
    for (const name of await redis.zrangebyscore(index, "-inf", now))
      await runScript(redis, "abandon", [index, queueKey(redis, cluster, name)], [name, now]);
  }

  close(): void {
    clearInterval(this.timer);
    this.closeQueues();
  }

  private closeQueues(): void {
    for (const queue of this.queues.values()) queue.close().catch(() => {});
    this.queues.clear();
  }

  private queue(name: string): Queue {
    let queue = this.queues.get(name);
    if (!queue && this.queues.size >= OPEN_QUEUES) this.closeQueues();
    if (!queue) this.queues.set(name, (queue = openForeignQueue(this.redis, this.cluster, name)));
    return queue;
  }
}
