import { checkCluster } from "../replica/check.js";
import { printable } from "../support/printable.js";
import { readSettings } from "../support/settings.js";
import { printOutcome } from "./output.js";

export async function check({ json }: { json?: boolean }): Promise<number> {
  const report = await checkCluster(readSettings(process.env));
  const { partitions, tasks, objects, blobs, breaches } = report;
  const verdict = breaches.length === 0 ? "All invariants hold" : `Breaches: ${breaches.length}`;
  const summary = `${verdict} (partitions ${partitions}, tasks ${tasks}, objects ${objects}, blobs ${blobs}).`;
  printOutcome(json, { ok: breaches.length === 0, ...report }, () => [...breaches.map(printable), summary].join("\n"));
  return breaches.length === 0 ? 0 : 1;
}
