// A segment's blob: records of runs as MessagePack, compressed.
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { RunRecord } from "../protocol/runs.js";
import { packRow, unpackRow } from "../protocol/wire/wire.js";
import { packRunRow, unpackRunRow } from "../protocol/wire/run-records.js";

export function packSegment(records: RunRecord[]): Promise<Buffer> {
  return promisify(gzip)(packRow(records.map(([row, detail]) => [packRunRow(row), detail])), { level: 1 });
}

export async function unpackSegment(bytes: Uint8Array): Promise<RunRecord[]> {
  const records = unpackRow(await promisify(gunzip)(bytes)) as [string, Uint8Array][];
  return records.map(([row, detail]) => [unpackRunRow(row), detail]);
}
