// The output of a driver's call has no row until something happens to it: its task's row says all there is to say.
// That spares a small task two of its writes, one for the call and one for the `get`.
import type { ObjectId, TaskId } from "../protocol/ids.js";
import { indexObject, linkHolder, linkWatch } from "./objects.js";
import type { Holder, Job, ObjectRecord, Watch } from "./records.js";
import { newObject } from "./rows.js";
import { inMemory, Table, type Editable } from "./table.js";
import type { Tables } from "./tables.js";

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
  constructor(private readonly tables: Tables) {
    super();
  }

  /** A pending output of a driver's own call, which that driver holds. */
  addDriverOutput(job: Job, id: ObjectId, task: TaskId): ObjectRecord {
    const object = this.restore(newObject(id, job.id, task));
    object.implied = true;
    indexObject(this.tables, object);
    linkHolder(job, object);
    return object;
  }

  /** Gives the function that adds the watches of one message, of `count` objects. It gives nothing for a repeated one. */
  watcher(holder: Holder, wantsValue: boolean, count: number): (object: ObjectRecord) => Watch | undefined {
    let list: WatchList | undefined;
    return (object) => {
      if (object.implied === true && holder.kind === "job" && count > 1) {
        list ??= this.tables.watchLists.add({ id: this.tables.mint(), job: holder, wantsValue, objects: [], left: 0 });
        list.objects.push(object.id);
        return joinWatchList(list, object);
      }
      const known = this.edit(object).watches.find((watch) => watch.holder === holder);
      if (!known) return linkWatch(holder, object, wantsValue);
      inMemory(known).wantsValue ||= wantsValue;
      return undefined;
    };
  }

  restoreWatchList(list: WatchList): void {
    for (const id of this.tables.watchLists.restore(list).objects) {
      const object = this.get(id);
      if (object?.implied === true) joinWatchList(list, object);
    }
  }

  protected override isStored({ implied }: ObjectRecord): boolean {
    return implied === false;
  }

  /** From its first change on, an object has a row, with its watches in it. */
  override edit(object: ObjectRecord): Editable<ObjectRecord> {
    const { implied } = object;
    if (implied === false) return super.edit(object);
    object.implied = false;
    if (implied !== true && --implied.left === 0) this.tables.watchLists.delete(implied);
    this.noteNew(object);
    return inMemory(object);
  }
}

function joinWatchList(list: WatchList, object: ObjectRecord): Watch {
  object.implied = list;
  list.left++;
  return linkWatch(list.job, object, list.wantsValue);
}
