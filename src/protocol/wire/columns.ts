// A long list of small items as three columns. Packed one by one, they would take a fifth of each process's time.

/** The longest id, value or inner list that a column takes. */
export const MOST = 0xff;

export interface Columns {
  /** All ids, one after the other. */
  ids: Uint8Array;
  /** Lengths, numbers and small values, in the order in which they were written. */
  data: Uint8Array;
  /** The items that do not fit the form. */
  others: unknown[];
}

/** How the commonest item of a list is written. `before` is the item before it. */
export interface Form<Item> {
  fits(item: Item, before: Item | undefined): boolean;
  write(item: Item, to: ColumnWriter): void;
  read(from: ColumnReader, before: Item | undefined): Item;
}

class ColumnWriter {
  private readonly ids: string[] = [];
  private data: Buffer = Buffer.allocUnsafe(1024);
  private at = 0;

  count(count: number): void {
    this.reserve(1);
    this.data[this.at++] = count;
  }

  /** Ids are ASCII. */
  id(id: string): void {
    this.count(id.length);
    this.ids.push(id);
  }

  number(number: number): void {
    this.reserve(8);
    this.at = this.data.writeDoubleLE(number, this.at);
  }

  bytes(bytes: Uint8Array): void {
    this.reserve(1 + bytes.length);
    this.data[this.at++] = bytes.length;
    this.data.set(bytes, this.at);
    this.at += bytes.length;
  }

  finish(others: unknown[]): Columns {
    return { ids: Buffer.from(this.ids.join(""), "latin1"), data: this.data.subarray(0, this.at), others };
  }

  private reserve(length: number): void {
    if (this.at + length > this.data.length) this.data = Buffer.concat([this.data], 4 * this.data.length);
  }
}

function asBuffer({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}

export class ColumnReader {
  private readonly ids: Buffer;
  private readonly data: Buffer;
  private idAt = 0;
  private at = 0;

  constructor({ ids, data }: Columns) {
    this.ids = asBuffer(ids);
    this.data = asBuffer(data);
  }

  get hasMore(): boolean {
    return this.at < this.data.length;
  }

  /** Whether it has read all of both columns, and no further. */
  get isAtEnd(): boolean {
    return this.at === this.data.length && this.idAt === this.ids.length;
  }

  count(): number {
    return this.data[this.at++] ?? 0;
  }

  /** A string of its own: a slice of a longer one would keep that alive. */
  id<Id extends string>(): Id {
    return this.ids.toString("latin1", this.idAt, (this.idAt += this.count())) as Id;
  }

  number(): number {
    return this.data.readDoubleLE((this.at += 8) - 8);
  }

  bytes(): Uint8Array {
    const length = this.count();
    return this.data.subarray(this.at, (this.at += length));
  }
}

/** Items that do not fit go through `other`. */
export function toColumns<Item>(items: Item[], form: Form<Item>, other: (item: Item) => unknown): Columns {
  const to = new ColumnWriter();
  const others: unknown[] = [];
  let before: Item | undefined;
  for (const item of items) {
    const fits = form.fits(item, before);
    to.count(fits ? 1 : 0);
    if (fits) form.write(item, to);
    else others.push(other(item));
    before = item;
  }
  return to.finish(others);
}

export function fromColumns<Item>(columns: Columns, form: Form<Item>, other: (item: unknown) => Item): Item[] {
  const from = new ColumnReader(columns);
  const items: Item[] = [];
  let taken = 0;
  let before: Item | undefined;
  while (from.hasMore && taken <= columns.others.length)
    items.push((before = from.count() === 1 ? form.read(from, before) : other(columns.others[taken++])));
  if (!from.isAtEnd || taken !== columns.others.length) throw new Error("the columns of a list differ in length");
  return items;
}
