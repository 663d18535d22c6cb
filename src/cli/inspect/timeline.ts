import { writeFile } from "node:fs/promises";
import { viewJob } from "../../http/inspect/by-id.js";
import { chromeTrace, readTimeline } from "../../http/inspect/timeline.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { printable, printableJson } from "../../support/printable.js";
import { counted } from "../../protocol/format.js";
import { withInspector } from "../../cluster/admin/session.js";

const MOST_SPANS = 1_000_000;

export async function timeline(job: string, { output }: { output?: string }): Promise<void> {
  const [{ finished }, spans] = await withInspector((inspector) =>
    Promise.all([viewJob(inspector, job, null), readTimeline(inspector, { job, limit: MOST_SPANS }, null)]),
  );
  const missing = finished - spans.filter(({ outcome }) => outcome === "finished").length;
  if (missing > 0)
    console.error(
      `heddle: The history lacks ${counted(missing, "finished task")} of this job: raise HEDDLE_TASK_EVENTS to keep more.`,
    );
  const trace = printableJson(chromeTrace(spans), 0);
  if (output === undefined) return console.log(trace);
  await writeFile(output, `${trace}\n`).catch((error: unknown) => {
    throw new UsageError(`Cannot write the trace (${messageOf(error)}): give -o a path in a writable folder.`);
  });
  console.log(printable(`Wrote ${counted(spans.length, "attempt")} to ${output}. Open it in Perfetto.`));
}
