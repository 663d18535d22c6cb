// BullMQ 5 keeps a repeatable job's data only in its next tick. A worker of BullMQ 6 looks for it in a job scheduler,
// so it would make the later ticks with no data, or make none at all.
import { type JobJson, type Job, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { runScript } from "../store/redis.js";

/** Turns a repeatable job into a job scheduler at its first tick. Its `connection` must be a client. */
export class RepeatingWorker extends Worker {
  protected override async nextJobFromJobData(stored?: JobJson, id?: string, token?: string): Promise<Job> {
    if (stored?.repeatJobKey && id) await this.convert(this.createJob(stored, id), stored.data).catch(() => {});
    return super.nextJobFromJobData(stored, id, token);
  }

  private async convert({ id, name, opts, repeatJobKey: key = "" }: Job, data: string): Promise<void> {
    const { repeat } = opts as { repeat?: { count?: number } };
    if (repeat?.count !== 1) return;
    const keys = [this.toKey("repeat"), this.toKey(`repeat:${key}`)];
    const due = await runScript<string | null>(this.opts.connection as Redis, "repeating", keys, [key, name, data]);
    const producerId = `repeat:${key}:${due}`;
    // Only a tick with that id leads to the next, and early releases of BullMQ 5 gave theirs another.
    if (due !== null && id !== producerId)
      await (await this.jobScheduler).upsertJobScheduler(key, repeat, name, {}, opts, { override: false, producerId });
  }
}

/** The same for two jobs that stand for one tick, as when a producer adds its repeatable job again. */
export function tickOf({ id = "", repeatJobKey }: Job): string | undefined {
  return repeatJobKey && `repeat:${repeatJobKey}${id.slice(id.lastIndexOf(":"))}`;
}
