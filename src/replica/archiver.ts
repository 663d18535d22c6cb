import type { Recalled } from "../features/submissions/recalling.js";
import { ArchivePicker } from "../features/submissions/archiving.js";
import type { CoreTables, Finding } from "../core.js";
import { type ErrorRecord, ObjectLostError } from "../protocol/errors.js";
import { packRow, unpackRow } from "../protocol/wire/wire.js";
import { type ArchivedTicket, archiveOf, type Archive } from "../features/submissions/archives.js";
import { firstFew } from "../state/lists.js";
import type { Blobs } from "../support/blobs.js";
import type { Log } from "../support/log.js";
import { BlobRetry } from "./blob-retry.js";
import { putLeaderBlob } from "./leader-blobs.js";

const RECALLS_AT_ONCE = 256;
const ARCHIVES_AT_ONCE = 8;

/** Writes ended keys to S3 when Redis fills, and fetches those that are asked for. Which may go, only the core decides. */
export class Archiver {
  private readonly picker: ArchivePicker;
  private readonly busy = new Set<"storing" | "fetching">();
  private readonly retry: BlobRetry;

  /** `report` resolves once a step has taken the finding. */
  constructor(
    private readonly tables: CoreTables,
    private readonly blobs: Blobs,
    log: Log,
    private readonly report: (finding: Finding) => Promise<void>,
  ) {
    this.picker = new ArchivePicker(tables);
    this.retry = new BlobRetry("Ended keys", log);
  }

  get isBusy(): boolean {
    return this.busy.size > 0;
  }

  /** Call after each commit, while the tables are what the store has. */
  tick(): void {
    const { tables, busy } = this;
    if (!this.retry.isDue(tables.now)) return;
    if (!busy.has("fetching") && tables.recalls.size > 0) void this.run("fetching", this.fetch());
    const entries = !busy.has("storing") && this.picker.pick();
    if (entries) void this.run("storing", this.store(entries));
  }

  private async run(what: "storing" | "fetching", work: Promise<Finding>): Promise<void> {
    this.busy.add(what);
    try {
      await this.report(await work);
    } catch (error) {
      this.retry.postpone(this.tables.now, error);
    }
    this.busy.delete(what);
  }

  private async store(entries: ArchivedTicket[]): Promise<Finding> {
    const blob = await putLeaderBlob(this.tables, this.blobs, packRow(entries));
    return { kind: "archived", blob, entries };
  }

  private async fetch(): Promise<Finding> {
    const { tables } = this;
    const reading = new Map<Archive, ReturnType<Archiver["read"]>>();
    const outcomes: (Recalled | Promise<Recalled>)[] = [];
    for (const { ticket } of firstFew(tables.recalls.values(), RECALLS_AT_ONCE)) {
      const archive = archiveOf(tables, ticket);
      if (archive && !reading.has(archive) && reading.size < ARCHIVES_AT_ONCE) reading.set(archive, this.read(archive));
      const outcome = archive
        ? reading.get(archive)?.then((find) => ({ ticket, archive: archive.id, found: find(ticket) }))
        : { ticket, archive: null, found: null };
      if (outcome) outcomes.push(outcome);
    }
    // One archive that cannot be read must not hold up the others.
    const results = await Promise.allSettled(outcomes);
    const found = results.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
    return { kind: "recalled", outcomes: found.length > 0 ? found : await Promise.all(outcomes) };
  }

  private async read({ blob }: Archive): Promise<(ticket: string) => Recalled["found"]> {
    try {
      const entries = unpackRow(await this.blobs.get(blob)) as ArchivedTicket[];
      return (ticket) => entries.find(({ id }) => id === ticket) ?? null;
    } catch (error) {
      if (!(error instanceof ObjectLostError)) throw error;
      const message = `The key's work has been done, but its result is lost. ${error.message}`;
      return (): ErrorRecord => ({ code: "OBJECT_LOST", message });
    }
  }
}
