// A deployment in a scenario, with the records of its runs as operators reach them.
import { pickUnfiled } from "../../../src/features/runs/filing.js";
import { Inspector } from "../../../src/http/inspect/inspector.js";
import { retryRun } from "../../../src/http/inspect/run-actions.js";
import { allRuns, viewRun } from "../../../src/http/inspect/runs.js";
import { ingressUploader } from "../../../src/protocol/submissions.js";
import { writeSmall } from "../../../src/protocol/values/small-values.js";
import { packSegment } from "../../../src/store/segments.js";
import { deployed } from "./messages.js";

let blobs = 0;

export const value = (given) => ({ kind: "inline", bytes: writeSmall(given), refs: [] });

export function recorded(policy = {}) {
  const scene = deployed(policy);
  const { sim, bucket, produce, running } = scene;
  const reads = [];
  const inspector = new Inspector({
    partitions: async () => ["p"],
    async ask(_, envelope) {
      const operator = sim.peer({});
      sim.deliver(envelope(operator.address));
      return { frame: operator.frames[0], holder: "me" };
    },
    readBlob: async ({ key }) => (reads.push(key), bucket.get(key)),
  });
  const find = async (filter = {}, who = null) => {
    const rows = [];
    for await (const row of allRuns(inspector, { limit: 7, ...filter }, who)) rows.push(row);
    return rows;
  };
  return {
    ...scene,
    inspector,
    reads,
    find,
    keys: async (filter) => (await find(filter)).map(({ key }) => key),
    view: async (key) => viewRun(inspector, (await find({ key, exact: true }))[0]?.id ?? key, null),
    retry: (id, force = false) => retryRun(inspector, id, force, null),
    /** A message that ends at once: with an error if it has one. */
    run(key, error = undefined, fields = {}) {
      sim.now++;
      produce(key, { key, ...fields });
      if (error) sim.fail(running()[0], "fatal", { message: error });
      else sim.finish(running()[0], value("done"));
    },
    async file() {
      for (let records; (records = pickUnfiled(sim.tables));) {
        const bytes = await packSegment(records.map(({ row, detail }) => [row, detail]));
        const blob = { key: `blobs/${ingressUploader("p", sim.now)}/segment-${++blobs}`, size: 1000, crc32: 0 };
        bucket.set(blob.key, bytes);
        sim.find({ kind: "filed", blob, records });
      }
    },
  };
}
