// A job's calls and the results that they have passed, from its history.
import { writeFile } from "node:fs/promises";
import { builtInName } from "../../protocol/built-in.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Events } from "../../protocol/events.js";
import { counted } from "../../protocol/format.js";
import { printable, printableJson } from "../../support/printable.js";

type Ended = Events["tasks"];

function asDot(calls: Ended[]): string {
  const quote = (text: string): string => JSON.stringify(printable(text));
  const lines = calls.flatMap(({ id, name, type, cached, after = [], parent }) => [
    `${quote(id)} [label=${quote(name)}${cached ? ", style=filled" : ""}${type === "finished" ? "" : ", color=red"}];`,
    ...after.map((maker) => `${quote(maker)} -> ${quote(id)};`),
    ...(parent ? [`${quote(parent)} -> ${quote(id)} [style=dashed];`] : []),
  ]);
  return `digraph {\n${lines.map((line) => `  ${line}\n`).join("")}}`;
}

function asJson(calls: Ended[]): string {
  const row = ({ id, name, type, cached, missed, millis, after = [], parent }: Ended): object => ({
    id,
    name,
    state: type,
    cached: cached ?? false,
    missed,
    millis,
    after,
    parent: parent ?? null,
  });
  return printableJson({ calls: calls.map(row) });
}

/** `events` are a job's, oldest first. `ended` is how many of its calls have, if that is known. */
export async function writeGraph(
  events: Ended[],
  ended: number,
  { output, json }: { output?: string; json?: boolean },
): Promise<void> {
  const calls = events.filter(({ type }) => type !== "retrying");
  if (calls.length < ended)
    console.error(
      `heddle: The history lacks ${counted(ended - calls.length, "call")} of this job: raise HEDDLE_TASK_EVENTS to keep more.`,
    );
  const own = calls.filter(({ name }) => name !== builtInName("digest"));
  const text = json || output?.endsWith(".json") ? asJson(own) : asDot(own);
  if (output === undefined) return console.log(text);
  await writeFile(output, `${text}\n`).catch((error: unknown) => {
    throw new UsageError(`Cannot write the graph (${messageOf(error)}): give a path in a writable folder.`);
  });
}

export async function graph(job: string, flags: { output?: string; json?: boolean }): Promise<void> {
  const [{ withInspector }, { viewJob }] = await Promise.all([
    import("../../cluster/admin/session.js"),
    import("../../http/inspect/by-id.js"),
  ]);
  await withInspector(async (inspector) => {
    const { partition, finished, failed, cancelled } = await viewJob(inspector, job, null);
    const events: Ended[] = [];
    for await (const event of inspector.history.before(partition, "tasks", { job }, null)) events.push(event);
    await writeGraph(events.reverse(), finished + failed + cancelled, flags);
  });
}
