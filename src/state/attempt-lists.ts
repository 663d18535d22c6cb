// Attempts that follow one another to a node differ only in their ids, and most end without a change. They share a row.
import type { AttemptId } from "../protocol/ids.js";
import type { Attempt } from "./records.js";
import { Table, type Editable } from "./table.js";

/** A list is written again whenever one leaves it. */
const LONGEST = 64;

export interface AttemptList {
  /** That of its first attempt. */
  readonly id: AttemptId;
  /** With those that have left. */
  readonly attempts: Attempt[];
  left: number;
}

export function membersOf(list: AttemptList): Attempt[] {
  return list.attempts.filter((attempt) => attempt.list === list);
}

export function joinList(list: AttemptList, attempt: Attempt): void {
  attempt.list = list;
  list.attempts.push(attempt);
  list.left++;
}

function follows(attempt: Attempt, { node, frame, allocation, host }: Attempt): boolean {
  if (attempt.charge || attempt.isEarly) return false;
  const isSameFrame = attempt.node === node && attempt.frame === frame;
  return isSameFrame && attempt.allocation === allocation && attempt.host?.life === host?.life;
}

export class AttemptTable extends Table<AttemptId, Attempt> {
  private latest: Attempt | null = null;

  constructor(private readonly lists: Table<AttemptId, AttemptList>) {
    super();
  }

  /** It must have its allocation or its host. */
  override add(attempt: Attempt): Editable<Attempt> {
    const { latest } = this;
    this.latest = attempt;
    if (!latest || !follows(attempt, latest)) return super.add(attempt);
    const open = latest.list && latest.list.attempts.length < LONGEST ? latest.list : null;
    joinList(open ?? this.lists.add({ id: attempt.id, attempts: [], left: 0 }), attempt);
    return this.restore(attempt);
  }

  override edit(attempt: Attempt): Editable<Attempt> {
    if (this.leaveList(attempt)) this.noteNew(attempt);
    return super.edit(attempt);
  }

  override delete(attempt: Attempt): void {
    if (attempt === this.latest) this.latest = null;
    if (this.leaveList(attempt)) this.forget(attempt);
    else super.delete(attempt);
  }

  protected override isStored({ list }: Attempt): boolean {
    return list === null;
  }

  private leaveList(attempt: Attempt): boolean {
    const { list } = attempt;
    if (!list) return false;
    attempt.list = null;
    if (--list.left === 0) this.lists.delete(list);
    else this.lists.edit(list);
    return true;
  }
}
