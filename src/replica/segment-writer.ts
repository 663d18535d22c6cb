import type { CoreTables } from "../core.js";
import { type Filed, pickUnfiled } from "../features/runs/filing.js";
import type { ClosedRecord } from "../features/runs/state.js";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { packSegment } from "../store/segments.js";
import type { Blobs } from "../support/blobs.js";
import type { Log } from "../support/log.js";
import { putLeaderBlob } from "./leader-blobs.js";

const RETRY_DELAY: Millis = 1000;

/** Writes the records of runs to the blob store, one segment at a time. */
export class SegmentWriter {
  /** It never rejects. */
  writing: Promise<void> | undefined;
  private retryAt: Millis = 0;

  /** `report` resolves once a step has taken the finding. */
  constructor(
    private readonly tables: CoreTables,
    private readonly blobs: Blobs,
    private readonly log: Log,
    private readonly report: (finding: Filed) => Promise<void>,
  ) {}

  get isBusy(): boolean {
    return this.writing !== undefined;
  }

  /** Call after each commit. */
  tick(): void {
    const records = !this.writing && this.tables.now >= this.retryAt && pickUnfiled(this.tables);
    if (records) this.writing = this.write(records).finally(() => (this.writing = undefined));
  }

  private async write(records: ClosedRecord[]): Promise<void> {
    try {
      const bytes = await packSegment(records.map(({ row, detail }) => [row, detail]));
      const blob = await putLeaderBlob(this.tables, this.blobs, bytes);
      await this.report({ kind: "filed", blob, records });
    } catch (error) {
      const { now } = this.tables;
      if (now > this.retryAt + 10 * RETRY_DELAY) this.log.warn(`Records of runs wait for S3. ${messageOf(error)}`);
      this.retryAt = now + RETRY_DELAY;
    }
  }
}
