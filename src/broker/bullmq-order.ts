// A BullMQ worker fetches jobs in its loop, and also with each completion. Two that arrive together by those two ways
// can reach its handler swapped.
import type { Redis } from "ioredis";
import type { Millis } from "../protocol/ids.js";

/** BullMQ drops some jobs that it has fetched, such as one whose next tick cannot be made. */
const NEVER_COMES: Millis = 1000;

export class FetchOrder {
  /** By id, the jobs that have not begun, each with what begins it once the worker has handed it over. */
  private readonly fetched = new Map<string, (() => void) | null>();
  private timer: NodeJS.Timeout | undefined;

  /** `redis` is the worker's own connection. */
  constructor(redis: Redis) {
    const send = redis.sendCommand.bind(redis);
    redis.sendCommand = (command, stream) => {
      command.promise.then(this.note, () => {});
      return send(command, stream);
    };
  }

  /** `work` begins after that of each job which left the queue before this one. */
  inTurn<T>(id: string, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve) => {
      const begin = (): void => resolve(work());
      if (this.fetched.get(id) !== null) return begin();
      this.fetched.set(id, begin);
      this.release();
    });
  }

  /** Both scripts answer with a job's fields and its id. */
  private readonly note = (reply: unknown): void => {
    const [fields, id] = Array.isArray(reply) ? (reply as unknown[]) : [];
    if (Array.isArray(fields) && typeof id === "string" && !this.fetched.has(id)) this.fetched.set(id, null);
  };

  private release(): void {
    for (const [id, begin] of this.fetched) {
      if (!begin) {
        this.timer ??= setTimeout(() => this.giveUp(id), NEVER_COMES).unref();
        return;
      }
      clearTimeout(this.timer);
      this.timer = undefined;
      this.fetched.delete(id);
      begin();
    }
  }

  private giveUp(id: string): void {
    this.timer = undefined;
    this.fetched.delete(id);
    this.release();
  }
}
