import type { StoredForm } from "../../handlers/feature.js";
import type { Millis } from "../../protocol/ids.js";
import type { RangeName, Sums } from "../../protocol/series.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

/** One point of a range. */
interface Bucket {
  readonly id: string;
  readonly range: RangeName;
  readonly start: Millis;
  /** By node name, and by tenant queue. The cluster's are the sum of the queues'. */
  readonly nodes: Map<string, Sums>;
  readonly queues: Map<string, Sums>;
}

export class SeriesState {
  readonly buckets = new Table<string, Bucket>();
  /** What has happened since the last sample. */
  readonly unsampled = { since: 0, nodes: new Map<string, Sums>(), queues: new Map<string, Sums>() };
}

export type SeriesTables = Tables & SeriesState;

type StoredBucket = [range: RangeName, start: Millis, nodes: [string, Sums][], queues: [string, Sums][]];

export const storedBucket: StoredForm<SeriesTables, Bucket, StoredBucket> = {
  store: ({ range, start, nodes, queues }) => [range, start, [...nodes], [...queues]],
  load: (tables, id, [range, start, nodes, queues]) =>
    void tables.buckets.restore({ id, range, start, nodes: new Map(nodes), queues: new Map(queues) }),
};
