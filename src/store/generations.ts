// A store's lineage in Redis, and the markers of all stores with its id in the bucket.
import type { Redis } from "ioredis";
import { UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { describeBytes } from "../support/blobs.js";
import { identify } from "./cluster.js";
import { clusterKeys } from "./keys.js";
import { type Lineage, type Marker, Ownership } from "./ownership.js";
import { runScript } from "./redis.js";
import type { S3Blobs } from "./s3/blobs.js";

/** Counts a heartbeat, so a generation is in the lineage before any key has it. */
export async function readLineage(redis: Redis, cluster: string): Promise<Lineage> {
  const [current, fields] = await runScript<[string, string[]]>(
    redis,
    "generation",
    [clusterKeys(redis, cluster).generations],
    [],
  );
  const heartbeats: Lineage["heartbeats"] = {};
  for (let at = 0; at < fields.length; at += 2) heartbeats[fields[at] as string] = Number(fields[at + 1]);
  return { current, heartbeats };
}

function parseMarker(key: string, text: string, modified: Millis): Marker {
  try {
    const { current, heartbeats, interval } = JSON.parse(text) as Marker;
    if (key.endsWith(`/${current}`) && (heartbeats[current] ?? 0) > 0 && interval > 0)
      return { current, heartbeats, interval, modified };
  } catch {
    // It is refused below, by name.
  }
  throw new UsageError(`${key} in the bucket is not what heddle wrote there: delete it.`);
}

export class Markers {
  private constructor(
    private readonly blobs: S3Blobs,
    private readonly prefix: string,
  ) {}

  static async open(redis: Redis, blobs: S3Blobs, cluster: string): Promise<Markers> {
    return new Markers(blobs, `${cluster}/${await identify(redis, cluster)}/.generations/`);
  }

  write(lineage: Lineage, interval: Millis): Promise<void> {
    const bytes = Buffer.from(JSON.stringify({ ...lineage, interval }));
    return this.blobs.put(describeBytes(this.prefix + lineage.current, bytes), bytes);
  }

  async read(): Promise<Marker[]> {
    const markers: Marker[] = [];
    for await (const page of this.blobs.listObjects(this.prefix))
      for (const { key, modified } of page) {
        const text = await this.blobs.readText(key);
        if (text !== undefined) markers.push(parseMarker(key, text, modified));
      }
    return markers;
  }

  remove(markers: Marker[]): Promise<void> {
    return this.blobs.delete(markers.map(({ current }) => this.prefix + current));
  }
}

export async function readOwnership(redis: Redis, blobs: S3Blobs, cluster: string): Promise<Ownership> {
  const markers = await Markers.open(redis, blobs, cluster);
  return new Ownership(await readLineage(redis, cluster), await markers.read());
}

/** Makes these markers a part of the store's past. One whose Redis is still in use is soon ahead again. */
export async function adoptMarkers(redis: Redis, cluster: string, markers: Marker[]): Promise<void> {
  const lineage = await readLineage(redis, cluster);
  const adopted = new Map<string, number>();
  for (const [name, count] of markers.flatMap(({ heartbeats }) => Object.entries(heartbeats)))
    if (name !== lineage.current && count > (adopted.get(name) ?? lineage.heartbeats[name] ?? -1))
      adopted.set(name, count);
  if (adopted.size > 0) await redis.hset(clusterKeys(redis, cluster).generations, adopted);
}
