/** Rows by id, and a note of which have changed since the last commit. */
export class Table<Id extends string, Row extends { readonly id: Id }> {
  private readonly rows = new Map<Id, Row>();
  /** For each changed row, whether the store has it. Null if there is no store. */
  private changed: Map<Id, boolean> | null = new Map<Id, boolean>();

  get size(): number {
    return this.rows.size;
  }

  get(id: Id): Row | undefined {
    return this.rows.get(id);
  }

  has(id: Id): boolean {
    return this.rows.has(id);
  }

  /** Whether this very row is still in the table. */
  holds(row: Row): boolean {
    return this.rows.get(row.id) === row;
  }

  values(): IterableIterator<Row> {
    return this.rows.values();
  }

  /** It replaces any row of the same id. */
  add(row: Row): Row {
    const { size } = this.rows;
    this.rows.set(row.id, row);
    if (this.changed?.has(row.id) === false) this.changed.set(row.id, this.rows.size === size);
    return row;
  }

  /** Adds a row that came from the store, or that follows from another there. */
  restore(row: Row): Row {
    this.rows.set(row.id, row);
    return row;
  }

  touch(row: Row): void {
    if (this.changed?.has(row.id) === false) this.changed.set(row.id, true);
  }

  delete(row: Row): void {
    this.rows.delete(row.id);
    // A row that comes and goes between two commits is never written.
    if (this.changed?.get(row.id) === false) this.changed.delete(row.id);
    else this.changed?.set(row.id, true);
  }

  /** If it has a row. */
  deleteAt(id: Id): void {
    const row = this.rows.get(id);
    if (row) this.delete(row);
  }

  /** The ids that changed since the last call. One that has no row now is to be deleted. */
  takeChanged(): Iterable<Id> {
    if (!this.changed?.size) return [];
    const { changed } = this;
    this.changed = new Map();
    return changed.keys();
  }

  stopNotingChanges(): void {
    this.changed = null;
  }

  /** For a row that has followed from another, and now needs to be stored. */
  protected noteNew(row: Row): void {
    this.changed?.set(row.id, false);
  }

  /** Deletes a row that follows from another. */
  protected forget(row: Row): void {
    this.rows.delete(row.id);
  }
}

/** For a row that another row names. */
export function need<Id extends string, Row extends { id: Id }>(table: Table<Id, Row>, id: Id, what: string): Row {
  const row = table.get(id);
  if (!row) throw new Error(`A row names ${what} ${id}, which has no row.`);
  return row;
}
