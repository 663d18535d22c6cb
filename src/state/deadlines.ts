import TinyQueue from "tinyqueue";
import type { Millis } from "../protocol/ids.js";

/** Rows by the time at which they are due. An entry is void once its row has another `due`. */
export class Deadlines<Row extends { readonly due: Millis | null }> {
  private entries = new TinyQueue<{ at: Millis; row: Row }>([], (a, b) => a.at - b.at);

  get next(): Millis {
    return this.entries.peek()?.at ?? Infinity;
  }

  add(row: Row): void {
    if (row.due !== null) this.entries.push({ at: row.due, row });
  }

  /** A row may have left its table since it was added. */
  *takeDue(now: Millis, spend: () => boolean): Generator<Row> {
    while (this.next <= now && spend()) {
      const entry = this.entries.pop();
      if (entry && entry.row.due === entry.at) yield entry.row;
    }
  }

  /** Void entries would stay in memory until their time, which may be days away. */
  dropVoid(...tables: { size: number; values(): Iterable<Row> }[]): void {
    if (this.entries.length < 1000 + 2 * tables.reduce((sum, { size }) => sum + size, 0)) return;
    this.entries = new TinyQueue<{ at: Millis; row: Row }>([], (a, b) => a.at - b.at);
    for (const table of tables) for (const row of table.values()) this.add(row);
  }
}
