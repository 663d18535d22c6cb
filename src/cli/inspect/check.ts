import { checkCluster } from "../../cluster/admin/check.js";
import { printable } from "../../support/printable.js";
import { readSettings } from "../../config/settings.js";
import { printOutcome } from "../output.js";
import { withSession } from "../../cluster/admin/session.js";
import { UsageError } from "../../protocol/errors.js";
import { formatTime } from "../../protocol/format.js";
import { lastCheck } from "../../store/checks.js";

export async function check({ json, last }: { json?: boolean; last?: boolean }): Promise<number> {
  const report = last
    ? await withSession(({ redis, cluster }) => lastCheck(redis, cluster))
    : await checkCluster(readSettings(process.env));
  if (!report) throw new UsageError('No check has been made yet: run "heddle check".');
  const { partitions, tasks, objects, blobs, breaches } = report;
  const verdict = breaches.length === 0 ? "All invariants hold" : `Breaches: ${breaches.length}`;
  const summary = `${last ? `At ${formatTime(report.at)}: ` : ""}${verdict} (partitions ${partitions}, tasks ${tasks}, objects ${objects}, blobs ${blobs}).`;
  printOutcome(json, { ok: breaches.length === 0, ...report }, () => [...breaches.map(printable), summary].join("\n"));
  return breaches.length === 0 ? 0 : 1;
}
