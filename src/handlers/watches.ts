// Answers `get` and `wait`, no faster than their sender reads.
import type { Delivery } from "../protocol/frames.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { canRead } from "../state/credit.js";
import { blobsBehind, canonical, removeWatch, senderOf } from "../state/objects.js";
import type { Sender, Watch } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { setAttemptPhase } from "../state/tasks.js";
import { Describer } from "./content.js";
import { observe } from "./failures.js";
import { freeIfUnheld } from "./freeing.js";
import { noteReading } from "./locals.js";
import type { StepOutput } from "./step-output.js";

export function isLive(tables: Tables, watch: Watch): boolean {
  const { holder } = watch;
  return holder.watches?.has(watch) === true && (holder.kind === "job" || tables.attempts.holds(holder));
}

export function endWatch(tables: Tables, watch: Watch, out: StepOutput): void {
  removeWatch(tables, watch);
  freeIfUnheld(tables, watch.object, out);
}

function send(tables: Tables, watch: Watch, out: StepOutput): void {
  const { holder, object } = watch;
  const { state } = canonical(object);
  const describer = new Describer(holder.kind === "job" ? null : holder.node);
  let delivery: Delivery = { kind: "settled" };
  if (watch.wantsValue && state.kind === "failed") {
    observe(tables, state.failure);
    delivery = { kind: "failed", error: state.failure.error };
    describer.weight = RECORD_WEIGHT + (delivery.error.cause?.length ?? 0);
  } else if (watch.wantsValue) {
    delivery = describer.describe(object);
    if (holder.kind === "attempt" && state.kind !== "inline") noteReading(tables, blobsBehind([object]), out);
  }
  out.answer(holder, { type: "delivery", id: object.id, delivery }, Math.max(describer.weight, RECORD_WEIGHT / 4));
  endWatch(tables, watch, out);
  // It will ask for its CPU as soon as it reads this, so spare it the round trip.
  if (holder.kind === "attempt" && holder.phase === "blocked" && !holder.watches?.size) {
    setAttemptPhase(tables, holder, "resuming");
  }
}

/** The watch's object must be settled. */
export function answerWatch(tables: Tables, watch: Watch, out: StepOutput): void {
  const sender = senderOf(tables, watch.holder);
  if (!sender) return;
  if (!watch.wantsValue || (sender.heldBack.isEmpty() && canRead(tables, sender))) send(tables, watch, out);
  else sender.heldBack.push(watch);
}

/** Call when the sender has read more. */
export function answerHeldBack(tables: Tables, sender: Sender, out: StepOutput): void {
  while (!sender.heldBack.isEmpty() && canRead(tables, sender)) {
    const watch = sender.heldBack.shift() as Watch;
    if (isLive(tables, watch)) send(tables, watch, out);
  }
}
