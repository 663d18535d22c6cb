/** A row whose stored fields may be written. Everywhere else they are read-only, so no change can miss the commit. */
export type Editable<Row> = {
  -readonly [Field in keyof Row]: Row[Field] extends ReadonlySet<infer Item extends string> & { get?: never }
    ? Set<Item>
    : Row[Field];
};

/** For a change that leaves the stored row as it is, or that its loading makes. */
export function inMemory<Row>(row: Row): Editable<Row> {
  return row as Editable<Row>;
}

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
  add(row: Row): Editable<Row> {
    const { size } = this.rows;
    this.rows.set(row.id, row);
    if (this.changed?.has(row.id) === false) this.changed.set(row.id, this.rows.size === size);
    return inMemory(row);
  }

  /** Adds a row that came from the store, or that follows from another there. */
  restore(row: Row): Editable<Row> {
    this.rows.set(row.id, row);
    return inMemory(row);
  }

  /** The way to change a row: `tasks.edit(task).tries = tries`. The next commit writes it. */
  edit(row: Row): Editable<Row> {
    if (this.changed?.has(row.id) === false) this.changed.set(row.id, true);
    return inMemory(row);
  }

  /** For an object that is stored inside the row. */
  editPart<Part>(row: Row, part: Part): Editable<Part> {
    this.edit(row);
    return inMemory(part);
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

  /** The ids that changed since the last call, if any. One that has no row now is to be deleted. */
  takeChanged(): Iterable<Id> | undefined {
    if (!this.changed?.size) return undefined;
    const { changed } = this;
    this.changed = new Map();
    return changed.keys();
  }

  stopNotingChanges(): void {
    this.changed = null;
  }

  /** The store has none of its rows yet. */
  startNotingChanges(): void {
    this.changed = new Map([...this.rows.values()].filter((row) => this.isStored(row)).map(({ id }) => [id, false]));
  }

  /** False for a row that follows from another. */
  protected isStored(_row: Row): boolean {
    return true;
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
