// Measures heddle, and prints a line of JSON for each figure: heddle run driver.ts STARTED_AT TRANSPORT [WORKLOAD...]
import assert from "node:assert/strict";
import { get, main, type ConnectOptions } from "heddle";
import { measureMedian, report, WARM_UP_TASKS } from "./measuring.js";
import { fanout, identity, WORKLOADS } from "./workloads.js";

const [startedAt, transport, ...names] = process.argv.slice(2);

async function measure(): Promise<void> {
  assert.equal(await get(identity.remote(1)), 1);
  report("startup", Date.now() - Number(startedAt), Number(startedAt));
  await fanout(WARM_UP_TASKS);
  for (const name of names) await measureMedian(name, WORKLOADS[name]!.run);
}

main(measure, { transport: transport as ConnectOptions["transport"] });
