// Errors that no promise of a task carries, and exits. Each goes to the task that caused it, and to no other.
import { inspect } from "node:util";
import type { Millis } from "../../../protocol/ids.js";
import { clip, show } from "../../../protocol/units.js";
import { AttemptFault, crashed } from "../../failures.js";
import { type Attempt, isEndOfAttempt } from "../attempt.js";
import { exit, type NodeChannel } from "../channel.js";
import { reportThrown } from "../thrown.js";
import { isSharedCallback, outsideTasks } from "./activity.js";
import { attemptInContext, type Callers } from "./callers.js";

/** After a shared callback has thrown, an attempt that shows no sign of life for this long is taken to wait for it. */
const PATIENCE: Millis = 2000;

/** Thrown in place of an exit, to stop the code that asked for it. */
class RefusedExit extends Error {}

interface Parts {
  channel: NodeChannel;
  callers: Callers;
  lifeOf(): Attempt | undefined;
}

/** The callback may have been the one that it waits for. It runs again uncharged, and the second time it has the error. */
function rescueIfStuck(attempt: Attempt, thrown: unknown): void {
  let steps = attempt.activity.steps;
  const look = (): void => {
    const { activity, assignment, spec, isOver, isWaiting } = attempt;
    const isStuck = activity.steps === steps && !activity.isBusy && !isWaiting;
    steps = activity.steps;
    if (isOver || isStuck) clearInterval(timer);
    if (isOver || !isStuck) return;
    const message = `Task ${show(spec.name)} may have waited for a callback that threw.`;
    const again = new AttemptFault(crashed("bumped", message));
    attempt.interrupt?.(assignment.alone || spec.method ? thrown : again);
  };
  const timer = outsideTasks(() => setInterval(look, PATIENCE).unref());
}

function reportLate({ channel, callers }: Parts, source: Attempt | undefined, what: string, thrown: unknown): void {
  const detail = thrown instanceof RefusedExit ? thrown.stack?.replace(/^.*/, "") : `: ${inspect(thrown)}`;
  const subject = source
    ? `Task ${show(source.spec.name)} (${source.assignment.task}) had ended when code that it left running`
    : "Code outside any task";
  channel.report({ type: "late", text: clip(`${subject} ${what}${detail}`) });
  channel.report({ type: "tainted" });
  const { active } = callers;
  for (const attempt of active) attempt.endsList = true;
  if (!source || isSharedCallback()) for (const attempt of active) rescueIfStuck(attempt, thrown);
}

/** As any Node.js process would, since its state is in doubt. */
function dieAsActor(life: Attempt, thrown: unknown): never {
  const { error } = reportThrown(life, `Actor ${show(life.spec.name)} died of an uncaught error`, thrown).failure;
  life.end({
    type: "failed",
    attempt: life.id,
    failure: { kind: "crash", error: { ...error, code: "CRASHED" }, names: [] },
  });
  return exit(1);
}

function onUncaught(parts: Parts, thrown: unknown): void {
  if (thrown instanceof RefusedExit || isEndOfAttempt(thrown)) return;
  const [source, life] = [attemptInContext(), parts.lifeOf()];
  const isEarlierTask = source && source !== life && !source.life;
  if (life && !life.interrupt && !isEarlierTask) dieAsActor(life, thrown);
  if (!source?.interrupt) return reportLate(parts, source, "threw", thrown);
  parts.channel.report({ type: "tainted" });
  source.endsList = true;
  source.interrupt(thrown);
}

export function catchUncaught(parts: Parts): void {
  process.on("uncaughtException", (thrown) => onUncaught(parts, thrown));
  process.on("unhandledRejection", (thrown) => onUncaught(parts, thrown));
  process.exit = (code): never => {
    const source = attemptInContext();
    if (!source?.isOver || source.life || source.spec.life) return exit(code);
    const refusal = new RefusedExit(
      `process.exit(${code ?? ""}) was called by code that an earlier task left running.`,
    );
    Error.captureStackTrace(refusal, process.exit);
    reportLate(parts, source, `called process.exit(${code ?? ""}), which was refused.`, refusal);
    throw refusal;
  };
}
