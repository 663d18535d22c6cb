// Bundles of users' code, each kept for as long as a job uses it.
import type { MessageOf } from "../protocol/messages.js";
import type { Code, Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { discardBlob } from "./freeing.js";
import { blobProblem } from "./objects.js";
import type { Outbox } from "./outbox.js";

export function onCode(tables: Tables, job: Job, { hash, blob }: MessageOf<"code">, out: Outbox): void {
  if (!tables.code.has(hash) && !blobProblem(tables, blob)) {
    tables.code.add({ id: hash, blob, jobs: 0 });
    tables.blobs.add(blob.key);
  }
  discardBlob(tables, blob.key, out);
  if (tables.code.has(hash)) useCode(tables, job, hash);
}

export function useCode(tables: Tables, job: Job, hash: string): void {
  if (job.code.has(hash)) return;
  (tables.code.get(hash) as Code).jobs++;
  job.code.add(hash);
  tables.jobs.touch(job);
}

export function releaseCode(tables: Tables, job: Job, hash: string, out: Outbox): void {
  const code = tables.code.get(hash) as Code;
  job.code.delete(hash);
  tables.jobs.touch(job);
  if (--code.jobs > 0) return;
  tables.code.delete(code);
  tables.blobs.delete(code.blob.key);
  discardBlob(tables, code.blob.key, out);
  // A standing job's executors outlive their code's use, ready for the next call.
  out.orderAll({ type: "codeFreed", hash, key: code.blob.key });
}
