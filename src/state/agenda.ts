import Denque from "denque";
import type { JobId } from "../protocol/ids.js";

/** A cascade that pauses after each small piece of work. */
export type Chore = Iterator<void>;

const TURN = 64;

/**
 * Cascades in progress. The tables always show what is left of each (an object that nothing holds, a job that is
 * ending), so a new lock holder finds them again. Jobs take turns, so that one's million chores delay no other's.
 */
export class Agenda {
  private readonly byJob = new Map<JobId, Denque<Chore>>();

  get isEmpty(): boolean {
    return this.byJob.size === 0;
  }

  has(job: JobId): boolean {
    return this.byJob.has(job);
  }

  add(job: JobId, chore: Chore): void {
    const chores = this.byJob.get(job);
    if (chores) chores.push(chore);
    else this.byJob.set(job, new Denque([chore]));
  }

  /** Works until nothing is left or `spend`, which is called before each piece, says no. */
  advance(spend: () => boolean): void {
    for (const [job, chores] of this.byJob) {
      let affordable = true;
      for (let piece = 0; piece < TURN && !chores.isEmpty() && (affordable = spend()); piece++) {
        if (chores.peekFront()?.next().done) chores.shift();
      }
      // A long chore lets those that it caused catch up.
      if (chores.length > 1) chores.push(chores.shift() as Chore);
      this.byJob.delete(job);
      if (!chores.isEmpty()) this.byJob.set(job, chores);
      if (!affordable) return;
    }
  }
}
