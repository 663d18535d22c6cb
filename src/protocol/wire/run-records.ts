// How records of runs are stored. Their many short texts go as JSON, which V8 writes several times as fast as MessagePack.
import type { ErrorRecord } from "../errors.js";
import type { RunDetail, RunRow } from "../runs.js";
import { packRow, unpackRow } from "./wire.js";

/** A backlog has one for each message, so its fields go without their names. New ones go at the end. */
export function packRunRow(row: RunRow): string {
  const { id, kind, key, task, state, deployment, queue, job, user, owner, version, created, started, ended } = row;
  const fields = [id, kind, key, task, state, deployment, queue, job, user, owner, version, created, started, ended];
  return JSON.stringify([...fields, row.attempts, row.cause]);
}

export function unpackRunRow(text: string): RunRow {
  const [
    id,
    kind,
    key,
    task,
    state,
    deployment,
    queue,
    job,
    user,
    owner,
    version,
    created,
    started,
    ended,
    attempts,
    cause,
  ] = JSON.parse(text);
  return {
    id,
    kind,
    key,
    task,
    state,
    deployment,
    queue,
    job,
    user,
    owner,
    version,
    created,
    started,
    ended,
    attempts,
    cause,
  };
}

type Shown = Omit<RunDetail, "error" | "call">;

export function packDetail({ tasks, logs, hasMoreTasks, hasMoreLogs, input, result, error, call }: RunDetail): Buffer {
  const shown: Shown = { tasks, logs, hasMoreTasks, hasMoreLogs, input, result };
  // A copy, or it would keep the encoder's whole buffer.
  return Buffer.from(packRow([JSON.stringify(shown), error, call]));
}

export function unpackDetail(bytes: Uint8Array): RunDetail {
  const [shown, error, call] = unpackRow(bytes) as [string, ErrorRecord | null, RunDetail["call"]];
  return { ...(JSON.parse(shown) as Shown), error, call };
}
