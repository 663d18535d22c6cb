// Users' code: the manifests of versions, and the layers that they name. Each stays for a while after its last job.
import type { MessageOf } from "../protocol/messages.js";
import type { Code, Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { discardBlob } from "./freeing.js";
import { blobProblem } from "./objects.js";
import type { StepOutput } from "./step-output.js";

/** Of code that no job uses. Past either, the oldest goes before its time. */
export const UNUSED_CODE = { rows: 1000, bytes: 10 * 1024 ** 3 };

export function onCode(
  tables: Tables,
  job: Job,
  { hash, blob, layers = [], reaches }: MessageOf<"code">,
  out: StepOutput,
): void {
  if (!tables.code.has(hash) && !blobProblem(tables, blob) && layers.every((layer) => job.code.has(layer))) {
    tables.code.add({ id: hash, blob, layers, releasedAt: 0, reaches: reaches ?? null, jobs: 0 });
    tables.blobs.add(blob.key);
  }
  discardBlob(tables, blob.key, out);
  if (tables.code.has(hash)) useCode(tables, job, hash);
}

export function onFindCode(tables: Tables, job: Job, { hash }: MessageOf<"findCode">, out: StepOutput): void {
  const code = tables.code.get(hash);
  if (code) useCode(tables, job, hash);
  out.reply(job, { type: "code", blob: code?.blob ?? null });
}

export function useCode(tables: Tables, job: Job, hash: string): void {
  if (job.code.has(hash)) return;
  (tables.code.get(hash) as Code).jobs++;
  tables.jobs.edit(job).code.add(hash);
}

export function releaseCode(tables: Tables, job: Job, hash: string, out: StepOutput): void {
  const code = tables.code.get(hash) as Code;
  tables.jobs.edit(job).code.delete(hash);
  if (--code.jobs > 0) return;
  tables.code.edit(code).releasedAt = tables.now;
  // A standing job's executors outlive their code's use, ready for the next call.
  out.orderAll({ type: "codeFreed", hash, key: code.blob.key });
  dropUnusedCode(tables, out);
}

/** Keeps what jobs use, and then the most recent of the rest. A manifest is kept with all its layers, or not at all. */
export function dropUnusedCode(tables: Tables, out: StepOutput): void {
  const all = [...tables.code.values()];
  const partsOf = (code: Code): Code[] => [code, ...code.layers.map((id) => tables.code.get(id) as Code)];
  const kept = new Set(all.filter(({ jobs }) => jobs > 0).flatMap(partsOf));
  const room = { ...UNUSED_CODE };
  const wanted = new Set(tables.hooks.keptCode(tables));
  const recent = all.filter(({ id, releasedAt }) => wanted.has(id) || releasedAt + tables.policy.codeKeep > tables.now);
  for (const code of recent.sort((a, b) => b.releasedAt - a.releasedAt)) {
    const parts = partsOf(code).filter((part) => !kept.has(part));
    room.rows -= parts.length;
    room.bytes -= parts.reduce((sum, { blob }) => sum + blob.size, 0);
    if (room.rows < 0 || room.bytes < 0) break;
    for (const part of parts) kept.add(part);
  }
  for (const code of all.filter((each) => !kept.has(each))) {
    tables.code.delete(code);
    tables.blobs.delete(code.blob.key);
    discardBlob(tables, code.blob.key, out);
  }
}
