// Measures heddle, and prints a line of JSON for each figure: heddle run driver.ts STARTED_AT TRANSPORT [WORKLOAD...]
import assert from "node:assert/strict";
import { get, main, type ConnectOptions } from "heddle";
import { median } from "./median.js";
import { fanout, identity, WORKLOADS } from "./workloads.js";

const RUNS = 3;
const WARM_UP_TASKS = 500;

const [startedAt, transport, ...names] = process.argv.slice(2);
const report = (workload: string, value: number) => console.log(JSON.stringify({ workload, value }));

async function measure(): Promise<void> {
  assert.equal(await get(identity.remote(1)), 1);
  report("startup", Date.now() - Number(startedAt));
  await fanout(WARM_UP_TASKS);
  for (const name of names) {
    const values: number[] = [];
    while (values.length < RUNS) values.push(await WORKLOADS[name]!.run());
    report(name, median(values));
  }
}

main(measure, { transport: transport as ConnectOptions["transport"] });
