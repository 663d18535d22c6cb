import { ArchivePicker } from "../../../src/features/submissions/archiving.js";
import { ingressUploader } from "../../../src/protocol/submissions.js";
import { packRow, unpackRow } from "../../../src/protocol/wire/wire.js";
import { archiveOf } from "../../../src/features/submissions/archives.js";
import { pickUnfiled } from "../../../src/features/runs/filing.js";

/** What a holder does for ended keys and for the records of runs. `report` takes a finding a moment later, unless that holder has died. */
export class Archivist {
  private readonly picker;
  private readonly asked = new Set();

  constructor(
    private readonly world,
    private readonly tables,
    private readonly report,
  ) {
    this.picker = new ArchivePicker(tables);
    // Full enough for keys to move, and for nothing else.
    if (world.policy.leastArchive === 1) tables.memory = { used: 3e11, limit: 1e12 };
  }

  tend() {
    const { world, tables, asked } = this;
    const newKey = () =>
      `${tables.setup.blobPrefix}${ingressUploader(tables.setup.partition, tables.now)}/${world.nextId()}`;
    const records = pickUnfiled(tables);
    if (records && !asked.has(records[0])) {
      const key = newKey();
      asked.add(records[0]);
      world.blobs.set(key, packRow([]));
      world.count("segments written");
      this.report({ kind: "filed", blob: { key, size: 1, crc32: 0 }, records });
    }
    const entries = this.picker.pick();
    if (entries) {
      const key = newKey();
      world.blobs.set(key, packRow(entries));
      world.count("archives written");
      this.report({ kind: "archived", blob: { key, size: 1, crc32: 0 }, entries });
    }
    for (const recall of tables.recalls.values()) {
      if (asked.has(recall)) continue;
      asked.add(recall);
      const archive = archiveOf(tables, recall.ticket);
      const bytes = archive && world.blobs.get(archive.blob.key);
      const lost = archive ? { code: "OBJECT_LOST", message: "The archive is lost." } : null;
      const found = bytes ? unpackRow(bytes).find(({ id }) => id === recall.ticket) : lost;
      world.count("keys recalled");
      this.report({ kind: "recalled", outcomes: [{ ticket: recall.ticket, archive: archive?.id ?? null, found }] });
    }
  }
}
