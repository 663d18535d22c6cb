import Denque from "denque";
import type { JobId } from "../protocol/ids.js";

/** Work that spreads from row to row, such as freeing or cancelling. It pauses after each small piece. */
type Cascade = Iterator<void>;

const TURN = 64;

/**
 * Cascades in progress. The tables always show what is left of each (an object that nothing holds, a job that is
 * ending), so a new leader finds them again. Jobs take turns, so that one's million cascades delay no other's.
 */
export class CascadeQueue {
  private readonly byJob = new Map<JobId, Denque<Cascade>>();

  get isEmpty(): boolean {
    return this.byJob.size === 0;
  }

  has(job: JobId): boolean {
    return this.byJob.has(job);
  }

  add(job: JobId, cascade: Cascade): void {
    const queued = this.byJob.get(job);
    if (queued) queued.push(cascade);
    else this.byJob.set(job, new Denque([cascade]));
  }

  /** Works until nothing is left or `spend`, which is called before each piece, says no. */
  advance(spend: () => boolean): void {
    for (const [job, queued] of this.byJob) {
      let affordable = true;
      for (let piece = 0; piece < TURN && !queued.isEmpty() && (affordable = spend()); piece++) {
        if (queued.peekFront()?.next().done) queued.shift();
      }
      // A long cascade lets those that it caused catch up.
      if (queued.length > 1) queued.push(queued.shift() as Cascade);
      this.byJob.delete(job);
      if (!queued.isEmpty()) this.byJob.set(job, queued);
      if (!affordable) return;
    }
  }
}
