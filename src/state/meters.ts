import type { Millis } from "../protocol/ids.js";
import { BUCKET_MILLIS, type Histogram, type Meters } from "../protocol/views.js";

function newHistogram(): Histogram {
  return { counts: new Array<number>(BUCKET_MILLIS.length + 1).fill(0), sum: 0 };
}

export function newMeters(): Meters {
  return {
    wait: newHistogram(),
    run: newHistogram(),
    commit: newHistogram(),
    step: newHistogram(),
    handlers: {},
    loopLag: newHistogram(),
    droppedRecords: 0,
    inboxLag: 0,
    localityHits: 0,
    localityMisses: 0,
    cleanupFailures: 0,
  };
}

export function measure(histogram: Histogram, millis: Millis): void {
  let bucket = 0;
  while (millis > (BUCKET_MILLIS[bucket] ?? Infinity)) bucket++;
  (histogram.counts[bucket] as number)++;
  histogram.sum += millis;
}

/** Shares a step's time among its handlers. It reads the clock only when another one takes over. */
export class Stopwatch {
  private current = "";
  private since: Millis = 0;
  private began: Millis = 0;

  constructor(
    private readonly meters: Meters,
    private readonly clock: () => Millis,
  ) {}

  enter(handler: string): void {
    const { current, meters } = this;
    if (handler === current) return;
    const now = this.clock();
    if (current) meters.handlers[current] = (meters.handlers[current] ?? 0) + now - this.since;
    else this.began = now;
    [this.current, this.since] = [handler, now];
  }

  stop(): void {
    this.enter("");
    measure(this.meters.step, this.since - this.began);
  }
}
