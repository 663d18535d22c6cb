// Takes ended keys out of Redis once a replica has written them to S3.
import { discardBlob, freeIfUnheld, INGRESS_GRACE } from "../../handlers/freeing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { uploaderOf } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import { ingressTimeOf } from "../../protocol/submissions.js";
import { MIB } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { hasRowsUnder } from "../../state/keys.js";
import { idsOf } from "../../state/lists.js";
import { isSettled, namedBy } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import {
  accountArchive,
  packHashes,
  ticketHash,
  type Archive,
  type ArchivedTicket,
  type ArchivedValue,
} from "./archives.js";
import { objectsOfTicket, type SubmissionTables, type Ticket } from "./state.js";
import { removeTicket } from "./tickets.js";

/** Of Redis's limit. Work itself is held back only well above it. */
const ARCHIVE_ABOVE = 0.25;
/** An archive is read whole for one key. */
const LARGEST_ARCHIVE = MIB;
const MOST_OBJECTS = 10_000;
const LOOKS_AT_ONCE = 5000;

function valueOf({ state }: ObjectRecord): ArchivedValue | undefined {
  if (state.kind === "inline") return ["inline", state.bytes, idsOf(state.contains)];
  if (state.kind === "blob") return state.home ? undefined : ["blob", state.blob, idsOf(state.contains)];
  if (state.kind === "packed") return ["packed", state.pack.id, state.range];
  if (state.kind === "list") return ["list", idsOf(state.members)];
  if (state.kind === "alias") return ["alias", state.target.id];
  return state.kind === "failed" ? ["failed", state.failure.error] : undefined;
}

function hasOneHolder(object: ObjectRecord): boolean {
  const { pins, holders, watches, waiters, keyed } = object;
  return pins === 1 && holders.length + watches.length === 0 && !waiters && !keyed && isSettled(object);
}

/** Undefined while anything else uses the ticket, its objects or the keys below it. */
function describe(tables: SubmissionTables, ticket: Ticket): ArchivedTicket | undefined {
  const { id, job, fingerprint, use, run, ttl, due, user, waiting, keyOwners } = ticket;
  const hasChildren = keyOwners.some(([, owner]) => hasRowsUnder(tables, owner) || tables.tasks.has(owner));
  if (due === null || waiting.length > 0 || hasChildren || !tables.tickets.holds(ticket)) return undefined;
  const reached = objectsOfTicket(ticket);
  const objects: ArchivedTicket["objects"] = [];
  for (const object of reached) {
    const value = hasOneHolder(object) && reached.length <= MOST_OBJECTS && valueOf(object);
    if (!value) return undefined;
    objects.push([object.id, object.job, object.creator, object.attempt, value]);
    for (const named of namedBy(object.state)) reached.push(named);
  }
  return { id, job, fingerprint, use, run, ttl, due, user, roots: idsOf(objectsOfTicket(ticket)), objects };
}

function weigh({ objects }: ArchivedTicket): number {
  return objects.reduce(
    (sum, [, , , , value]) => sum + 2 * RECORD_WEIGHT + (value[0] === "inline" ? value[1].length : 0),
    0,
  );
}

/** Goes through the tickets, oldest first, a few at each call. It changes no row. */
export class ArchivePicker {
  private rest: Iterator<Ticket> | undefined;
  private picked: ArchivedTicket[] = [];
  private weight = 0;
  private nextPassAt = 0;

  constructor(private readonly tables: SubmissionTables) {}

  /** The tickets for the next archive, if one is due. */
  pick(): ArchivedTicket[] | undefined {
    const { tables } = this;
    const { memory, now } = tables;
    if (memory.used < ARCHIVE_ABOVE * memory.limit || now < this.nextPassAt) return undefined;
    this.rest ??= tables.tickets.values();
    for (let looks = 0; looks < LOOKS_AT_ONCE; looks++) {
      const next = this.rest.next();
      if (next.done) {
        this.rest = undefined;
        this.nextPassAt = now + 100;
        return this.take();
      }
      const entry = describe(tables, next.value);
      if (!entry) continue;
      this.picked.push(entry);
      if ((this.weight += weigh(entry)) >= LARGEST_ARCHIVE) return this.take();
    }
    return undefined;
  }

  private take(): ArchivedTicket[] | undefined {
    const { picked, weight } = this;
    this.picked = [];
    this.weight = 0;
    return weight >= this.tables.policy.leastArchive ? picked : undefined;
  }
}

export function blobsOf({ objects }: ArchivedTicket): string[] {
  return objects.flatMap(([, , , , value]) => (value[0] === "blob" ? [value[1].key] : []));
}

function isUnchanged(tables: SubmissionTables, ticket: Ticket, entry: ArchivedTicket): boolean {
  const now = describe(tables, ticket);
  const ids = ({ objects }: ArchivedTicket): string => objects.map(([id]) => id).join();
  return now?.due === entry.due && now.use === entry.use && ids(now) === ids(entry);
}

/** `blob` has the entries. Those that have changed since they were picked stay in Redis. */
export function onArchived(
  tables: SubmissionTables,
  { blob, entries }: { blob: Blob; entries: ArchivedTicket[] },
  out: StepOutput,
): void {
  const isSwept = (ingressTimeOf(uploaderOf(blob.key)) ?? 0) + INGRESS_GRACE <= tables.heardUpTo;
  const moving = new Map<number, [Ticket, ArchivedTicket]>();
  for (const entry of isSwept ? [] : entries) {
    const [ticket, hash] = [tables.tickets.get(entry.id), ticketHash(entry.id)];
    if (ticket && !tables.archived.find(hash) && isUnchanged(tables, ticket, entry)) moving.set(hash, [ticket, entry]);
  }
  if (moving.size === 0) return discardBlob(tables, blob.key, out);
  const moved = [...moving.values()];
  const archive: Archive = {
    kind: "archive",
    id: tables.mint(),
    blob,
    hashes: packHashes([...moving.keys()]),
    blobs: moved.flatMap(([, entry]) => blobsOf(entry)),
    due: Math.max(...moved.map(([, { due }]) => due)),
  };
  accountArchive(tables, tables.archives.add(archive), 1);
  for (const [ticket, { objects }] of moved) {
    const records = objects.map(([id]) => tables.objects.get(id) as ObjectRecord);
    removeTicket(tables, ticket, out);
    // Now, since the key may come back before a cascade would get to them.
    for (const object of records) freeIfUnheld(tables, object, out);
    out.weight += RECORD_WEIGHT * objects.length;
  }
}

export function removeArchive(tables: SubmissionTables, archive: Archive, out: StepOutput): void {
  tables.archives.delete(archive);
  accountArchive(tables, archive, -1);
  for (const key of [archive.blob.key, ...archive.blobs]) discardBlob(tables, key, out);
}
