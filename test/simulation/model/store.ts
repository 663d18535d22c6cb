import { ALL_FEATURES, Core, newTables } from "../../../src/core.js";
import { packRow } from "../../../src/protocol/wire/wire.js";
import { Loader } from "../../../src/state/load.js";
import { Preloader } from "../../../src/state/preload.js";
import { encoderOf, takeChanges } from "../../../src/state/stored.js";
import { impliedOutputs, listedAttempts } from "./implied.js";
import { isStoredAs, rowIn } from "./packed.js";

export const PARTITION = "p";
export const BLOB_PREFIX = "blobs/";
const LASTING = [
  "departures",
  "totals",
  "topics",
  "buckets",
  "closedRecords",
  "config",
  "tenants",
  "nodeSettings",
  "sweepRules",
];

/** What Redis has of a partition: packed rows, the unhandled inbox and the reply streams. */
export class Store {
  rows;
  inbox = [];
  streams = new Map();
  private standby;

  constructor(readonly features = ALL_FEATURES) {
    this.rows = new Map(features.tableNames.map((name) => [name, new Map()]));
  }

  copy() {
    const copy = new Store(this.features);
    copy.rows = new Map([...this.rows].map(([name, rows]) => [name, new Map(rows)]));
    copy.inbox = [...this.inbox];
    copy.streams = new Map([...this.streams].map(([address, letters]) => [address, [...letters]]));
    return copy;
  }

  row(table, id) {
    const packed = this.rows.get(table).get(id);
    if (packed) return rowIn(packed);
    return table === "attempts" ? listedAttempts(this).get(id) : undefined;
  }

  /** Writes what has changed in the tables, and gives the number of rows. */
  write(tables) {
    let count = 0;
    for (const { table, written, deleted } of takeChanges(tables)) {
      for (let i = 0; i < written.length; i += 2) this.set(table, written[i], packRow(written[i + 1]));
      for (const id of deleted) this.set(table, id, null);
      count += written.length / 2 + deleted.length;
    }
    Array.from(this.standby?.rows.advance() ?? []);
    return count;
  }

  private set(table, id, packed) {
    if (packed) this.rows.get(table).set(id, packed);
    else this.rows.get(table).delete(id);
    this.standby?.rows.set(table, id, packed);
  }

  private newLoader(policy) {
    return new Loader(newTables({ partition: PARTITION, epoch: "", blobPrefix: BLOB_PREFIX, policy }, this.features));
  }

  /** A standby follows the commits from now on, and the next `load` is its takeover. */
  follow(policy) {
    const loader = this.newLoader(policy);
    this.standby = { loader, rows: new Preloader(loader) };
    for (const [table, rows] of this.rows) for (const [id, packed] of rows) this.standby.rows.set(table, id, packed);
  }

  get preloaded() {
    return this.standby?.loader.tables.tasks.size ?? 0;
  }

  /** A new core from the stored form alone. `scan` gives a table's rows in the order in which they are read. */
  load(epoch, policy, now, scan = (rows) => rows) {
    const { loader = this.newLoader(policy), rows: followed } = this.standby ?? {};
    const { tables } = loader;
    this.standby = undefined;
    tables.setup.epoch = epoch;
    if (followed) Array.from(followed.finish());
    else
      for (const [table, rows] of this.rows) for (const [id, packed] of scan([...rows])) loader.add(table, id, packed);
    Array.from(loader.link());
    const core = new Core(tables);
    Array.from(core.resume(now));
    return core;
  }

  /** Where the store is not a fresh encoding of the tables, which means that a change was not noted. */
  differences(tables) {
    const found = [];
    const listed = listedAttempts(this);
    const implied = { objects: impliedOutputs(this), attempts: (id) => listed.get(id) };
    for (const [table, rows] of this.rows) {
      if (rows.size + tables[table].size === 0) continue;
      const encode = encoderOf(tables, table);
      let kept = 0;
      for (const row of tables[table].values()) {
        const { id } = row;
        const packed = rows.get(id);
        if (packed) kept++;
        if (tables.outdated.has(row)) continue;
        if (!isStoredAs(packed ? rowIn(packed) : implied[table]?.(id), encode(id)))
          found.push(`Row ${id} of ${table} is stale.`);
      }
      if (rows.size > kept) found.push(`The store keeps deleted rows of ${table}.`);
    }
    for (const id of listed.keys())
      if (!tables.attempts.has(id) || this.rows.get("attempts").has(id)) found.push(`A list keeps attempt ${id}.`);
    return found;
  }

  /** The tables that have rows, other than those that are history or settings. */
  leftovers() {
    const kept = [...this.rows].filter(([table, rows]) => rows.size > 0 && !LASTING.includes(table));
    return kept.map(([table]) => table);
  }
}
