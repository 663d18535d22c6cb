// What operators do to runs, and to the deployments that start them.
import pLimit from "p-limit";
import { unknownDeployment } from "../../features/producers/deployments.js";
import { UsageError } from "../../protocol/errors.js";
import { partitionOf } from "../../protocol/ids.js";
import { newestFirst, type Retried, type RunRow } from "../../protocol/runs.js";
import { show } from "../../protocol/units.js";
import { partitionsOfDeployment } from "../../store/deployments.js";
import { Forbidden, NotFound } from "../errors.js";
import type { Inspector, Who } from "./inspector.js";
import { allRuns, findRecord, needRecord, runPage, type RunQuery, unknownRun } from "./runs.js";

/** How many of a key's runs are looked at for another scope. */
const RUNS_OF_KEY = 100;
const RETRIES_AT_ONCE = 8;

export type Scope = Pick<RunQuery, "deployment" | "queue" | "partition">;

function scopeOf({ deployment, queue }: RunRow): string {
  return deployment === null ? `--queue ${queue}` : `--deployment ${deployment}`;
}

/** The latest run with this key, or else the one with this id. It throws if the key is in several scopes. */
export async function findRun(inspector: Inspector, name: string, scope: Scope, who: Who): Promise<RunRow | undefined> {
  const rows: RunRow[] = [];
  for await (const row of allRuns(inspector, { ...scope, key: name, exact: true, limit: RUNS_OF_KEY }, who))
    if (rows.push(row) === RUNS_OF_KEY) break;
  const own = rows.filter(({ deployment }) => deployment === null);
  const meant = scope.queue !== undefined && scope.deployment === undefined && own.length > 0 ? own : rows;
  const scopes = [...new Set(meant.map(scopeOf))];
  if (scopes.length > 1) throw new UsageError(`Several runs have the key ${show(name)}: add ${scopes.join(" or ")}.`);
  return meant[0] ?? (await findRecord(inspector, name, who))?.[0];
}

export async function needRun(inspector: Inspector, name: string, scope: Scope, who: Who): Promise<RunRow> {
  const row = await findRun(inspector, name, scope, who);
  if (!row) throw unknownRun(name);
  return row;
}

/** Its key may have expired since a later run, which only that run's record then knows. */
async function isSuperseded(inspector: Inspector, row: RunRow): Promise<boolean> {
  const { id, key, ended } = row;
  const query = { key: key ?? id, exact: true, since: ended ?? 0, partition: partitionOf(id), limit: RUNS_OF_KEY };
  for await (const other of allRuns(inspector, query, null))
    if (other.id !== id && other.ended !== null && newestFirst(other, row) < 0 && scopeOf(other) === scopeOf(row))
      return true;
  return false;
}

export async function retryRun(inspector: Inspector, id: string, force: boolean, who: Who): Promise<Retried> {
  const [row, detail] = await needRecord(inspector, id, who);
  const { kind, key, deployment, queue, user, owner, state } = row;
  const refuse = (refusal: string): Retried => ({ id, key, run: null, refusal });
  const { call } = detail;
  if (typeof call === "string") return refuse(`${call}.`);
  if (state === "finished" && !force) return refuse("It has succeeded. Use --force to run it once more.");
  if (await isSuperseded(inspector, row)) return refuse("Its key has been used again since.");
  const rerun = { id, kind, key: key ?? id, deployment, queue, user, owner, call, force };
  const answer = await inspector.ask(partitionOf(id), { op: "rerun", ...rerun }, who);
  return typeof answer === "string" ? { id, key, run: answer, refusal: null } : refuse(answer.rejected);
}

/** One page of those that match, which without a state are the failed ones. New runs come before the cursor. */
export async function retryPage(
  inspector: Inspector,
  query: RunQuery,
  force: boolean,
  who: Who,
): Promise<{ rows: Retried[]; next: string | null }> {
  const { rows, next } = await runPage(inspector, { ...query, state: query.state ?? "failed" }, who);
  const retry = ({ id, key }: RunRow): Promise<Retried> =>
    retryRun(inspector, id, force, who).catch((error: unknown) => {
      if (!(error instanceof NotFound || error instanceof Forbidden)) throw error;
      return { id, key, run: null, refusal: error.message };
    });
  const turn = pLimit(RETRIES_AT_ONCE);
  return { rows: await Promise.all(rows.map((row) => turn(retry, row))), next };
}

/** False if it had ended already. */
export async function cancelRun(
  inspector: Inspector,
  { id, ended }: RunRow,
  { force, by }: { force: boolean; by: string },
  who: Who,
): Promise<boolean> {
  return ended === null && !!(await inspector.ask(partitionOf(id), { op: "cancel", id, force, by, isRun: true }, who));
}

/** False if it was so already. */
export async function pauseDeployment(
  inspector: Inspector,
  deployment: string,
  isPaused: boolean,
  who: Who,
): Promise<boolean> {
  const { services, cluster } = inspector.source;
  const changes: (boolean | null)[] = [];
  for (const partition of (services && (await partitionsOfDeployment(services.redis, cluster, deployment))) ?? [])
    changes.push(await inspector.ask(partition, { op: "pause", deployment, isPaused }, who));
  if (changes.some((changed) => changed !== null)) return changes.includes(true);
  throw new NotFound(`deployment: ${unknownDeployment(deployment)}.`);
}
