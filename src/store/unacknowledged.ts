// The ids that replicas gave to AMQP messages which have none, from before a message is stored until just before its ack.
// So an id that is here belongs to a message that RabbitMQ will deliver again, and each id pays for one ack at most.
import type { Redis } from "ioredis";
import type { Millis } from "../protocol/ids.js";
import { clusterKeys } from "./keys.js";
import { runScript } from "./redis.js";

/** For the ids of messages that never come again, as when their queue was purged. */
const KEPT_FOR: Millis = 24 * 3_600_000;

export interface GivenId {
  id: string;
  /** False if an equal message has used the id up, so that this one has to be stored under another. */
  remove(): Promise<boolean>;
}

export class UnacknowledgedIds {
  private batch: { keys: string[]; args: string[]; entries: Promise<string[]> } | undefined;

  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
  ) {}

  /** `digest` is the same for equal messages. "pick" gives an id that one of them has had, and else adds `id`. */
  async give(operation: "add" | "pick", digest: string, id: string): Promise<GivenId> {
    const key = `${clusterKeys(this.redis, this.cluster).unacknowledged}:${digest}`;
    const entry = await this.run(key, operation, id);
    return { id: entry.split(" ", 1)[0] as string, remove: async () => (await this.run(key, "remove", entry)) !== "" };
  }

  /** Messages that come together share one call. */
  private async run(key: string, operation: string, operand: string): Promise<string> {
    if (!this.batch) {
      const [keys, args]: [string[], string[]] = [[], [`${KEPT_FOR}`]];
      const entries = new Promise((resolve) => setImmediate(resolve)).then(() => {
        this.batch = undefined;
        return runScript<string[]>(this.redis, "unacknowledged", keys, args);
      });
      this.batch = { keys, args, entries };
    }
    const { keys, args, entries } = this.batch;
    const index = keys.push(key) - 1;
    args.push(operation, operand);
    return (await entries)[index] as string;
  }
}
