import type { CoreTables } from "../core.js";
import { type Filed, pickUnfiled } from "../features/runs/filing.js";
import type { ClosedRecord } from "../features/runs/state.js";
import { packSegment } from "../store/segments.js";
import type { Blobs } from "../support/blobs.js";
import type { Log } from "../support/log.js";
import { BlobRetry } from "./blob-retry.js";
import { putLeaderBlob } from "./leader-blobs.js";

/** Writes the records of runs to the blob store, one segment at a time. */
export class SegmentWriter {
  /** It never rejects. */
  writing: Promise<void> | undefined;
  private readonly retry: BlobRetry;

  /** `report` resolves once a step has taken the finding. */
  constructor(
    private readonly tables: CoreTables,
    private readonly blobs: Blobs,
    log: Log,
    private readonly report: (finding: Filed) => Promise<void>,
  ) {
    this.retry = new BlobRetry("Records of runs", log);
  }

  get isBusy(): boolean {
    return this.writing !== undefined;
  }

  /** Call after each commit. */
  tick(): void {
    const records = !this.writing && this.retry.isDue(this.tables.now) && pickUnfiled(this.tables);
    if (records) this.writing = this.write(records).finally(() => (this.writing = undefined));
  }

  private async write(records: ClosedRecord[]): Promise<void> {
    try {
      const bytes = await packSegment(records.map(({ row, detail }) => [row, detail]));
      const blob = await putLeaderBlob(this.tables, this.blobs, bytes);
      await this.report({ kind: "filed", blob, records });
    } catch (error) {
      this.retry.postpone(this.tables.now, error);
    }
  }
}
