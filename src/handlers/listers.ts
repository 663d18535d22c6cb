// How the leader finds the rows of a list. The inspect feature makes pages of them.
import type { Owner } from "../protocol/access.js";
import type { Filter } from "../protocol/views.js";
import type { Job } from "../state/records.js";

/** What a row is filtered by. It is cheap to work out, unlike the row itself. */
export interface Facets {
  id: string;
  name: string;
  className?: string;
  state?: string | undefined;
  nodes?: readonly string[];
  /** Rows that have this field are their owner's alone. */
  job?: Job | undefined;
  queue?: string;
  /** For a row that outlasts its job. */
  owner?: Owner;
}

export interface Lister<State, Item, Row> {
  items(this: void, tables: State, filter: Filter, job: Job | undefined): Iterable<Item>;
  row(this: void, tables: State, item: Item): Row;
  /** Undefined for what is never listed. */
  facets(this: void, tables: State, item: Item): Facets | undefined;
}
