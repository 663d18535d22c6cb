// Hands each message to its handler.
import type { ClientMessage, DriverMessage, InvalidMessage, Message, NodeMessage } from "../protocol/messages.js";
import { countsEarly } from "../scheduler/chains.js";
import { isHeavy, pressureOf } from "../state/credit.js";
import type { Attempt, Job, Node, Sender } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { isStopping } from "../state/tasks.js";
import { discardOutputs, onFailed, onFinished, onOutdated, onReturned } from "./attempts.js";
import { describeMemory, refuse, rejection, type Caller } from "./callers.js";
import { cancelWithJob, onCancel } from "./cancelling.js";
import { onCode, onFindCode } from "./code.js";
import { discardBlob } from "./freeing.js";
import { onFinish } from "./jobs.js";
import { onSecure, onStored } from "./locals.js";
import {
  attemptOn,
  markStarted,
  onComputed,
  onEvicted,
  onExecutor,
  onFetched,
  onHeartbeat,
  onLate,
  onLog,
  onProgress,
  recordNode,
  setNodeState,
} from "./nodes.js";
import {
  discardValue,
  onAll,
  onHold,
  onInspect,
  onPut,
  onRelease,
  onUnwatch,
  onUpload,
  onUploadEnded,
  onWatch,
} from "./objects.js";
import { onNodeLeft } from "./operators.js";
import { onRequest } from "./requests.js";
import { dismiss, expel, LEFT } from "./senders.js";
import type { StepOutput } from "./step-output.js";
import { onSubmit } from "./submit.js";
import { onBlocked, onResume } from "./lending.js";

type AttemptReport = Extract<NodeMessage, { attempt: unknown }>;

function onInvalid(tables: Tables, caller: Caller, { ids, reason, request }: InvalidMessage, out: StepOutput): void {
  const text = `A message was rejected because ${reason}.`;
  out.log("warn", `${text} It came from ${caller.sender}.`);
  if (request !== undefined)
    return out.answer(caller.holder, { type: "response", request, response: null, error: rejection(text) });
  // It may have been the end of an upload, which nothing else would end.
  for (const id of ids) onUploadEnded(tables, caller.job, { type: "uploadFailed", id, error: rejection(text) }, out);
  if (!refuse(tables, caller, ids, text)) out.reply(caller.job, { type: "notice", text });
}

function fromUserCode(tables: Tables, caller: Caller, message: Message, out: StepOutput): void {
  switch (message.type) {
    case "submit":
      return onSubmit(tables, caller, message, out);
    case "put":
      return onPut(tables, caller, message, out);
    case "all":
      return onAll(tables, caller, message, out);
    case "hold":
      return onHold(tables, caller, message);
    case "release":
      return onRelease(tables, caller, message, out);
    case "watch":
      return onWatch(tables, caller, message, out);
    case "unwatch":
      return onUnwatch(tables, caller, message, out);
    case "cancel":
      return onCancel(tables, message, out);
    case "inspect":
      return onInspect(tables, caller, message, out);
    case "request":
      return onRequest(tables, caller, message, out);
    case "invalid":
      return onInvalid(tables, caller, message, out);
    default: {
      const handle = tables.features.messages.get(message.type);
      if (handle) return handle(tables, caller, message, out);
      return onInvalid(
        tables,
        caller,
        { type: "invalid", reason: `its sender may not say "${message.type}"`, ids: [] },
        out,
      );
    }
  }
}

function fromDriver(tables: Tables, sender: Sender, job: Job, message: Message, out: StepOutput): void {
  const caller: Caller = { sender: job.id, job, holder: job, task: null };
  if (message.type === "submit" && pressureOf(tables) === "critical" && isHeavy(tables, job)) {
    // Even refusals take memory, so a job that keeps asking has to go.
    const error = rejection(`The job was stopped: ${describeMemory(tables, job)}`);
    return dismiss(tables, sender, "has filled Redis", error, out);
  }
  if (message.type === "uploaded" || message.type === "uploadFailed") return onUploadEnded(tables, job, message, out);
  if (message.type === "code") return onCode(tables, job, message, out);
  if (message.type === "findCode") return onFindCode(tables, job, message, out);
  if (job.phase === "ending") return;
  if (message.type === "upload") return onUpload(tables, caller, message);
  if (message.type === "finish") return onFinish(tables, job, message, out);
  fromUserCode(tables, caller, message, out);
}

function aboutAttempt(tables: Tables, attempt: Attempt, report: AttemptReport, out: StepOutput): void {
  tables.hooks.heard(tables, attempt, report, out);
  if (attempt.isEarly && (report.type === "finished" || report.type === "failed") && !countsEarly(attempt.task)) {
    if (report.type === "finished") discardOutputs(tables, attempt.node, report.outputs, out);
    return onOutdated(tables, attempt, out);
  }
  if (report.type === "finished") return onFinished(tables, attempt, report, out);
  if (report.type === "failed") return onFailed(tables, attempt, report.failure, out);
  markStarted(tables, attempt);
  if (report.type === "computed") onComputed(tables, attempt, out);
  else if (report.type === "blocked") onBlocked(tables, attempt, report);
  else if (report.type === "resume") onResume(tables, attempt);
  else if (report.type === "progress") onProgress(tables, attempt, report);
  else if (report.type === "log") onLog(tables, attempt, report, out);
  tables.hooks.reported(tables, attempt, report, out);
}

function fromAttempt(
  tables: Tables,
  node: Node,
  message: ClientMessage | DriverMessage | InvalidMessage,
  out: StepOutput,
): void {
  const attempt = "by" in message && message.by ? attemptOn(tables, node, message.by) : undefined;
  // Ahead of its job's clean-up, or its result would count though it names objects that were never made.
  if (attempt?.task.spec.job.phase === "ending") cancelWithJob(tables, attempt.task, out);
  if (attempt) tables.hooks.heard(tables, attempt, message, out);
  if (attempt && !isStopping(attempt)) {
    const { task } = attempt;
    markStarted(tables, attempt);
    return fromUserCode(tables, { sender: node.id, job: task.spec.job, holder: attempt, task }, message, out);
  }
  if (message.type === "put") discardValue(tables, message.value, node, out);
  if (message.type === "invalid") out.log("warn", `A message from ${node.id} was rejected because ${message.reason}.`);
}

function fromNode(tables: Tables, sender: Sender, node: Node, message: Message, out: StepOutput): void {
  if ("attempt" in message) {
    const attempt = attemptOn(tables, node, message.attempt);
    if (attempt) aboutAttempt(tables, attempt, message, out);
    else if (message.type === "finished") discardOutputs(tables, node, message.outputs, out);
    return;
  }
  switch (message.type) {
    case "join":
      recordNode(tables, node, "joined");
      if (node.isDrained) out.order(node, { type: "drained", isDrained: true });
      return setNodeState(tables, node, "alive");
    case "heartbeat":
      return onHeartbeat(tables, node, message, out);
    case "renew":
      return out.post(sender.address, { type: "renewed", at: message.at }, false);
    case "drain":
      recordNode(tables, node, "draining");
      return setNodeState(tables, node, "draining");
    case "leave":
      setNodeState(tables, node, "draining");
      expel(tables, sender, "has left", LEFT, out);
      return onNodeLeft(tables, node, message.isForGood === true);
    case "returned":
      for (const attempt of message.attempts.map((id) => attemptOn(tables, node, id))) {
        if (attempt && tables.attempts.holds(attempt)) onReturned(tables, attempt, out);
      }
      return;
    case "fetched":
      return onFetched(tables, node, message, out);
    case "secure":
      return onSecure(tables, node, message, out);
    case "stored":
      return onStored(tables, message, out);
    case "usage":
      return void (node.usage = message.usage);
    case "logs":
      return out.post(message.address, { type: "logs", logs: message.logs }, true);
    case "evicted":
      return onEvicted(tables, node, message);
    case "executor":
      return onExecutor(tables, node, message);
    case "quiet":
      for (const attempt of message.attempts.map((id) => attemptOn(tables, node, id)))
        if (attempt) tables.hooks.reported(tables, attempt, message, out);
      return;
    case "late":
      return onLate(tables, node, message, out);
    case "discard":
      return discardBlob(tables, message.key, out);
    default:
      return fromAttempt(tables, node, message, out);
  }
}

export function route(tables: Tables, sender: Sender, message: Message, out: StepOutput): void {
  if (!tables.senders.holds(sender)) return;
  const node = tables.nodes.get(sender.id);
  if (node) fromNode(tables, sender, node, message, out);
  else fromDriver(tables, sender, tables.jobs.get(sender.id) as Job, message, out);
}
