// Decides whose a blob is. A copy of Redis has all that the original has, so only the bucket can show that there are two.
import type { Millis } from "../protocol/ids.js";

/** A generation that has not renewed its marker for this many of its intervals has ended. */
const MISSED_INTERVALS = 3;

/** A generation is one run of a Redis server. These are the ones that a store has been through. */
export interface Lineage {
  current: string;
  /** How many heartbeats of each the store has seen. */
  heartbeats: Record<string, number>;
}

/** A lineage as its current generation last wrote it to the bucket. */
export interface Marker extends Lineage {
  interval: Millis;
  /** By S3's clock. */
  modified: Millis;
}

/** `foreign` blobs are another store's, or may be named by one. */
export type Claim = "own" | "undecided" | "foreign";

export class Ownership {
  /** The markers of stores that have gone on without this one. */
  readonly copies: Marker[] = [];
  /** The markers of this store's own past, which say nothing that its current one does not. */
  readonly ended: Marker[] = [];
  private readonly claims = new Map<string, Claim>();

  constructor(
    readonly lineage: Lineage,
    markers: Marker[],
  ) {
    const { current, heartbeats } = lineage;
    const now = markers.find((marker) => marker.current === current)?.modified ?? -Infinity;
    const recent: Marker[] = [];
    for (const marker of markers.filter((each) => each.current !== current)) {
      const isAhead = (marker.heartbeats[marker.current] ?? 0) > (heartbeats[marker.current] ?? -1);
      const isSilent = now - marker.modified > MISSED_INTERVALS * marker.interval;
      (isAhead ? this.copies : isSilent ? this.ended : recent).push(marker);
    }
    for (const [claim, lineages] of [
      ["own", [lineage]],
      ["undecided", recent],
      ["foreign", this.copies],
    ] as const)
      for (const each of lineages) for (const name of Object.keys(each.heartbeats)) this.claims.set(name, claim);
    this.claims.set(current, "own");
  }

  claimTo(generation: string): Claim {
    return this.claims.get(generation) ?? "foreign";
  }
}
