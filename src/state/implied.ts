// The output of a driver's call has no row until something happens to it: its task's row says all there is to say.
// That spares a small task two of its writes, one for the call and one for the `get`.
import type { ObjectId } from "../protocol/ids.js";
import type { Job, ObjectRecord } from "./records.js";
import { Table } from "./table.js";

/** One `get` or `wait` of a driver. It speaks for those of its objects that have no row. */
export interface WatchList {
  readonly id: string;
  readonly job: Job;
  readonly wantsValue: boolean;
  readonly objects: ObjectId[];
  // derived
  /** How many of them still have no row. */
  left: number;
}

export class ObjectTable extends Table<ObjectId, ObjectRecord> {
  constructor(private readonly watchLists: Table<string, WatchList>) {
    super();
  }

  /** From its first change on, an object has a row, with its watches in it. */
  override touch(object: ObjectRecord): void {
    const { implied } = object;
    if (implied === false) return super.touch(object);
    object.implied = false;
    if (implied !== true && --implied.left === 0) this.watchLists.delete(implied);
    this.noteNew(object);
  }
}
