import { untilReplicated, withInspector } from "../../cluster/admin/session.js";
import { NotFound } from "../../http/errors.js";
import type { Inspector } from "../../http/inspect/inspector.js";
import { needRun, retryPage, retryRun } from "../../http/inspect/run-actions.js";
import type { RunQuery } from "../../http/inspect/runs.js";
import { UsageError } from "../../protocol/errors.js";
import { counted } from "../../protocol/format.js";
import type { Retried } from "../../protocol/runs.js";
import { show } from "../../protocol/units.js";
import { printable } from "../../support/printable.js";
import { printJsonLine } from "../output.js";

const PAGE = 200;

type Filter = Omit<RunQuery, "limit">;

async function* retryAll(inspector: Inspector, filter: Filter, force: boolean): AsyncGenerator<Retried> {
  let after: string | undefined;
  do {
    const { rows, next } = await retryPage(inspector, { ...filter, limit: PAGE, after }, force, null);
    yield* rows;
    after = next ?? undefined;
  } while (after !== undefined);
}

async function* retryEach(
  inspector: Inspector,
  keys: string[],
  scope: Filter,
  force: boolean,
): AsyncGenerator<Retried> {
  for (const key of keys)
    yield needRun(inspector, key, scope, null)
      .then(({ id }) => retryRun(inspector, id, force, null))
      .catch((error: unknown) => {
        if (!(error instanceof NotFound)) throw error;
        return { id: key, key, run: null, refusal: error.message };
      });
}

export async function retry(
  keys: string[],
  flags: Filter & { all?: boolean; force?: boolean; json?: boolean },
): Promise<number> {
  const { all = false, force = false, json, ...filter } = flags;
  if (all === keys.length > 0)
    throw new UsageError('Give the keys of runs, or --all with the filters of "heddle runs".');
  const stray = Object.keys(filter).find((flag) => !all && !["deployment", "queue", "partition"].includes(flag));
  if (stray) throw new UsageError(`--${stray} goes with --all, and not with keys: leave one of them out.`);
  const counts = { started: 0, refused: 0 };
  await withInspector(async (inspector) => {
    for await (const each of all ? retryAll(inspector, filter, force) : retryEach(inspector, keys, filter, force)) {
      counts[each.run === null ? "refused" : "started"]++;
      if (json) printJsonLine(each);
      else
        console.log(
          printable(
            `${show(each.key ?? each.id)} ${each.refusal ? `is not run again. ${each.refusal}` : "runs again."}`,
          ),
        );
    }
  });
  await untilReplicated();
  if (all && !json) console.log(`Started ${counted(counts.started, "run")}, and left ${counts.refused} alone.`);
  return Number(!all && counts.refused > 0);
}
