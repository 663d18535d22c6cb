// An input that names an archived key waits in a row until a replica has fetched the key.
import { newFailure } from "../../handlers/failures.js";
import { discardBlob } from "../../handlers/freeing.js";
import { handleKeyed, type KeyedInput } from "../../handlers/inputs.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { DEFAULT_TTL } from "../../protocol/submissions.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { NONE } from "../../state/lists.js";
import { aliasOf, indexObject, setObjectState } from "../../state/objects.js";
import type { ObjectRecord, ObjectState } from "../../state/records.js";
import { newObject } from "../../state/rows.js";
import { deploymentScope, scoped } from "../../state/scopes.js";
import {
  archiveOf,
  packHashes,
  ticketHash,
  unpackHashes,
  type Archive,
  type ArchivedTicket,
  type ArchivedValue,
} from "./archives.js";
import { blobsOf, removeArchive } from "./archiving.js";
import { UNKNOWN_CALL, type SubmissionTables } from "./state.js";
import { indexTicket, newTicket } from "./tickets.js";

/** What an archive has under a ticket's id: null if nothing, and an error if it cannot be read any more. */
export interface Recalled {
  ticket: string;
  archive: string | null;
  found: ArchivedTicket | ErrorRecord | null;
}

function ticketOf(tables: SubmissionTables, input: KeyedInput): string | undefined {
  const asked = input.kind === "question" ? input.question : input.kind === "request" ? input.message.body : input;
  if ("submission" in asked) return scoped(deploymentScope(asked.submission.deployment), asked.submission.key);
  if (asked.op === "rerun")
    return scoped(asked.deployment ? deploymentScope(asked.deployment) : asked.queue, asked.key);
  if (asked.op === "follow" && "key" in asked) return scoped(deploymentScope(asked.deployment), asked.key);
  if (asked.op !== "result" && asked.op !== "lookup" && asked.op !== "submit" && asked.op !== "send") return undefined;
  if (asked.key === null) return undefined;
  if ("deployment" in asked && asked.deployment !== null) return scoped(deploymentScope(asked.deployment), asked.key);
  if (input.kind === "question" && input.question.op === "send") return scoped(input.question.queue, asked.key);
  if (input.kind !== "request") return undefined;
  const { sender, message } = input;
  const job = message.by ? tables.attempts.get(message.by)?.task.spec.job : tables.jobs.get(sender);
  return job && scoped(job.profile.queue, asked.key);
}

/** Whether the input has to wait. */
export function recallFor(tables: SubmissionTables, input: KeyedInput): boolean {
  const ticket = tables.archives.size > 0 && ticketOf(tables, input);
  if (!ticket || !archiveOf(tables, ticket)) return false;
  tables.recalls.add({ id: tables.mint(), ticket, input });
  return true;
}

function restore(tables: SubmissionTables, { roots, objects, ...stored }: ArchivedTicket, out: StepOutput): void {
  const made = new Map<ObjectId, ObjectRecord>();
  const find = (ids: ObjectId[]): ObjectRecord[] => ids.map((id) => made.get(id) as ObjectRecord);
  const stateOf = (value: ArchivedValue): ObjectState => {
    if (value[0] === "inline") return { kind: "inline", bytes: Buffer.from(value[1]), contains: find(value[2]) };
    if (value[0] === "blob") return { kind: "blob", blob: value[1], contains: find(value[2]), copies: NONE };
    if (value[0] === "list") return { kind: "list", members: find(value[1]), missing: 0 };
    if (value[0] === "failed") return { kind: "failed", failure: newFailure(tables, stored.job, value[1], true) };
    const target = made.get(value[1]) as ObjectRecord;
    if (value[0] === "packed") return { kind: "packed", pack: target, range: value[2] };
    return aliasOf(target);
  };
  for (const [id, job, creator, attempt, value] of objects.toReversed()) {
    // Only a keyed call's id can have been made again meanwhile.
    const object = tables.objects.add(
      newObject(tables.objects.has(id) ? (`${job}.${tables.mint()}` as ObjectId) : id, job, creator),
    );
    object.attempt = attempt;
    indexObject(tables, object);
    setObjectState(tables, object, stateOf(value));
    made.set(id, object);
    out.weight += RECORD_WEIGHT + (value[0] === "inline" ? value[1].length : 0);
  }
  const [result, ...exported] = find(roots) as [ObjectRecord];
  indexTicket(tables, tables.tickets.add(newTicket({ ...stored, result, exported, keyOwners: NONE, waiting: [] })));
}

/** Its work has been done, so it must not pass for a new key. */
function lostTicket(tables: SubmissionTables, id: string, { due }: Archive, error: ErrorRecord): ArchivedTicket {
  const job = `${tables.setup.partition}.${tables.mint()}` as ArchivedTicket["job"];
  const result = `${job}.lost` as ObjectId;
  const objects: ArchivedTicket["objects"] = [[result, job, null, 0, ["failed", error]]];
  return { id, job, fingerprint: UNKNOWN_CALL, use: null, run: 1, ttl: DEFAULT_TTL, due, roots: [result], objects };
}

function takeOut(tables: SubmissionTables, archive: Archive, entry: ArchivedTicket, out: StepOutput): void {
  const [hash, blobs] = [ticketHash(entry.id), blobsOf(entry)];
  const row = tables.archives.edit(archive);
  row.hashes = packHashes(unpackHashes(archive.hashes).filter((each) => each !== hash));
  row.blobs = archive.blobs.filter((key) => !blobs.includes(key));

  tables.archived.set(hash, undefined);
  if (entry.due > tables.now) restore(tables, entry, out);
  for (const key of blobs) {
    tables.archived.blobs.delete(key);
    discardBlob(tables, key, out);
  }
  if (archive.hashes.length === 0) removeArchive(tables, archive, out);
}

export function onRecalled(tables: SubmissionTables, { outcomes }: { outcomes: Recalled[] }, out: StepOutput): void {
  const settled = new Set<string>();
  for (const { ticket, archive: id, found } of outcomes) {
    const archive = archiveOf(tables, ticket);
    // It has come back and moved again, so it has to be fetched from there.
    if (archive && archive.id !== id) continue;
    settled.add(ticket);
    if (archive && found)
      takeOut(tables, archive, "code" in found ? lostTicket(tables, ticket, archive, found) : found, out);
  }
  const recalls = [...tables.recalls.values()].filter(({ ticket }) => settled.has(ticket));
  for (const recall of recalls) tables.recalls.delete(recall);
  for (const { input } of recalls) handleKeyed(tables, input, out);
}
