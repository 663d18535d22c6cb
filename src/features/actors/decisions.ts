// Which call of an actor goes next, and to which member.
import type { Millis } from "../../protocol/ids.js";
import { shortDuration } from "../../scheduler/durations.js";
import { canRead } from "../../state/credit.js";
import type { Attempt, Sender, Task } from "../../state/records.js";
import { nextCallIn } from "./call-queues.js";
import { isAlive, servingLife, type Actor, type ActorTables, type Member } from "./state.js";

/** Short calls are sent this far ahead, which hides the round trip. Should the node die, they are all in doubt. */
const AHEAD_MILLIS: Millis = 50;
/** The node's own work on a call. It also bounds how many are sent ahead. */
const OVERHEAD: Millis = 0.02;

export interface CallDecision {
  task: Task;
  member: Member;
  life: Attempt;
  expected: Millis;
}

/** Calls that an earlier life had must come back first, or later ones would overtake them. */
function openLives(tables: ActorTables, { members }: Actor): Pick<CallDecision, "member" | "life">[] {
  return members.flatMap((member) => {
    const life = servingLife(tables, member);
    const [oldest] = member.calls;
    if (life?.node.state !== "alive" || (oldest && oldest.host?.life !== life.id)) return [];
    // One that has half its fill gets no more yet, so that its orders are few and large.
    return hasRoomFor(member, life, 0, AHEAD_MILLIS / 2) ? { member, life } : [];
  });
}

function hasRoomFor({ calls, load, slow }: Member, life: Attempt, expected: Millis, ahead = AHEAD_MILLIS): boolean {
  const { concurrency = 1 } = life.task.spec.task;
  return calls.size < concurrency || (expected < Infinity && slow < concurrency && load < 1000 * ahead * concurrency);
}

/**
 * Callers take turns, and each call goes to the least busy member. The caller applies each decision before it asks
 * for the next. Returns false if a node has to read its orders first.
 */
export function* decideCalls(tables: ActorTables, actor: Actor): Generator<CallDecision, boolean> {
  const lives = actor.open.size > 0 && isAlive(actor) ? openLives(tables, actor) : [];
  if (lives.length === 0) return true;
  for (const queue of actor.open) {
    const task = nextCallIn(actor, queue);
    if (!task) {
      actor.open.delete(queue);
      continue;
    }
    const expected = shortDuration(task) + OVERHEAD;
    let best: (typeof lives)[number] | undefined;
    let isBehind = false;
    for (const each of lives) {
      if (!hasRoomFor(each.member, each.life, expected)) continue;
      if (!canRead(tables, tables.senders.get(each.life.node.id) as Sender)) isBehind = true;
      else if (!best || each.member.calls.size < best.member.calls.size) best = each;
    }
    if (!best) return !isBehind;
    queue.calls.pop();
    actor.open.delete(queue);
    actor.open.add(queue);
    yield { task, member: best.member, life: best.life, expected };
  }
  return true;
}
