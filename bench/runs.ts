// Searches among a thousand records of runs, and among a million.
import assert from "node:assert";
import { randomUUID } from "node:crypto";
import { withBlobs } from "../src/cluster/admin/session.js";
import { RemoteSource } from "../src/cluster/remote-source.js";
import { startServices } from "../src/cluster/services/index.js";
import { readSettings, type Settings } from "../src/config/settings.js";
import { Core, newTables } from "../src/core.js";
import { addClosed } from "../src/features/runs/filing.js";
import { newTrace } from "../src/features/runs/tracing.js";
import { Inspector } from "../src/http/inspect/inspector.js";
import { runPage, type RunQuery } from "../src/http/inspect/runs.js";
import type { RunRow } from "../src/protocol/runs.js";
import { formatSize } from "../src/protocol/units.js";
import { packRow } from "../src/protocol/wire/wire.js";
import { Replica } from "../src/replica/replica.js";
import { SegmentWriter } from "../src/replica/segment-writer.js";
import { DEFAULT_POLICY } from "../src/state/policy.js";
import { takeChanges } from "../src/state/stored.js";
import { PartitionKeys } from "../src/store/keys.js";
import { SILENT } from "../src/support/log.js";
import { timed } from "./measuring.js";
import { median } from "./median.js";
import { packDetail } from "../src/protocol/wire/run-records.js";

const SEARCHES = 41;

/** In no order, which is the harder case for the segments' filters. */
const keyOf = (number: number): string => `order-${10_000_000 + ((number * 7_368_787) % 90_000_000)}`;

function rowOf(number: number, ended: number): RunRow {
  const hasFailed = number % 50 === 0;
  return {
    ...{ id: `default.a-1.b-${number.toString(36)}`, kind: "message", key: keyOf(number), task: "ship" },
    ...{ deployment: "shop", queue: "root.default", job: "default.a-1", user: "ann", owner: "ann", version: "c0de" },
    ...{ state: hasFailed ? "failed" : "finished", cause: hasFailed ? `No stock for ${number}` : null },
    ...{ created: ended - 5, started: ended - 4, ended, attempts: 1 },
  };
}

/** The records are made up, and filed as a leader does. Running a million messages would take many minutes. */
async function fill(settings: Settings, { services: { redis } }: RemoteSource, count: number): Promise<string> {
  const tables = newTables({ partition: "default", policy: DEFAULT_POLICY, epoch: "a", blobPrefix: "runs/" });
  const core = new Core(tables);
  await withBlobs(settings, async (blobs) => {
    const writer = new SegmentWriter(
      tables,
      blobs,
      SILENT,
      async (body) => void core.step([{ at: 0, body }], Date.now()),
    );
    for (let number = 0; number < count; number++) {
      const row = rowOf(number, Date.now() - count + number);
      const detail = packDetail({ ...newTrace(), input: `["${randomUUID()}"]`, result: "true", error: null, call: "" });
      addClosed(tables, { id: row.id, row, detail, inputs: [] });
      if (number % 100 === 99) await (writer.tick(), writer.writing);
    }
  });
  for (const { table, written } of takeChanges(tables))
    for (let at = 0; at < written.length; at += 2)
      await redis.hset(
        new PartitionKeys(settings.cluster, "default").table(table),
        written[at] as string,
        packRow(written[at + 1]),
      );
  return `${formatSize(tables.recordTotals.inFilters)} of filters in Redis`;
}

async function measure(settings: Settings, count: number): Promise<void> {
  const source = await RemoteSource.open(settings);
  const size = await fill(settings, source, count);
  const replica = await Replica.start(settings, DEFAULT_POLICY, SILENT);
  const inspector = new Inspector(source);
  const search = async (queryOf: (number: number) => Partial<RunQuery>): Promise<string> => {
    const times: number[] = [];
    for (let round = 0; round < SEARCHES; round++) {
      const query = { limit: 50, ...queryOf(Math.floor((count * (round + 0.5)) / SEARCHES)) };
      times.push(await timed(async () => assert((await runPage(inspector, query, null)).rows.length > 0)));
    }
    return `${median(times).toFixed(1)} ms`;
  };
  try {
    await search(() => ({}));
    const byKey = await search((number) => ({ key: keyOf(number) }));
    const byBeginning = await search((number) => ({ key: keyOf(number).slice(0, -1) }));
    const { step } = await inspector.ask("default", { op: "meters" }, null);
    const mean = step.sum / step.counts.reduce((sum, each) => sum + each);
    console.log(
      `${count} records: by key ${byKey}, by its beginning ${byBeginning}; the leader's mean step ${mean.toFixed(2)} ms; ${size}`,
    );
  } finally {
    source.close();
    await replica.stop();
  }
}

export async function measureRuns(): Promise<void> {
  const services = await startServices({ only: ["redis", "s3"] });
  try {
    for (const count of [1000, 1_000_000])
      await measure(readSettings({ ...services.env, HEDDLE_CLUSTER: `runs-${count}` }), count);
  } finally {
    await services.stop();
  }
}
