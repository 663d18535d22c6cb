import type { Millis } from "../protocol/ids.js";
import { BUCKET_MILLIS } from "../protocol/views.js";
import type { Histogram, Meters } from "../protocol/views.js";

function newHistogram(): Histogram {
  return { counts: new Array<number>(BUCKET_MILLIS.length + 1).fill(0), sum: 0 };
}

export function newMeters(): Meters {
  return {
    wait: newHistogram(),
    run: newHistogram(),
    commit: newHistogram(),
    inboxLag: 0,
    localityHits: 0,
    localityMisses: 0,
  };
}

export function measure(histogram: Histogram, millis: Millis): void {
  let bucket = 0;
  while (millis > (BUCKET_MILLIS[bucket] ?? Infinity)) bucket++;
  (histogram.counts[bucket] as number)++;
  histogram.sum += millis;
}
