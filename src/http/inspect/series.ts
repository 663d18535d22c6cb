import { type Point, pointsOf, type SeriesFilter } from "../../protocol/series.js";
import type { Inspector, Who } from "./inspector.js";

/** Of all partitions that have a leader, unless one is named. */
export async function readPoints(
  inspector: Inspector,
  { partition, ...filter }: SeriesFilter & { partition?: string | undefined },
  who: Who,
): Promise<Point[]> {
  const names = partition ? [await inspector.partition(partition)] : await inspector.source.partitions();
  const asked = await Promise.all(names.map((name) => inspector.tryAsk(name, { op: "series", filter }, who)));
  return pointsOf(
    filter.range,
    asked.flatMap((each) => each?.answer ?? []),
  );
}
