// Turns a producer's message into tasks, all or none, under its key.
import { DEFAULT_TTL, stepOptions } from "../protocol/durable.js";
import type { Original, Produced, Step, Submission, Version } from "../protocol/durable.js";
import { HeddleError, RejectedError } from "../protocol/errors.js";
import { pastLimit } from "../protocol/limits.js";
import type { TaskSpec } from "../protocol/messages.js";
import { parseDelay, parseTaskOptions } from "../protocol/options.js";
import { clip } from "../protocol/thrown.js";
import { show } from "../protocol/units.js";
import { maySubmit } from "../scheduler/admission.js";
import { deploymentScope, scoped } from "../state/durable.js";
import type { Deployment, Ticket } from "../state/durable.js";
import { NONE } from "../state/lists.js";
import type { ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { rejection } from "./callers.js";
import { findVersion, throttleIfNeeded, unknownDeployment } from "./deployments.js";
import { discardBlob, freeIfUnheld } from "./freeing.js";
import { blobProblem } from "./objects.js";
import type { Outbox } from "./outbox.js";
import { asOne, makeObject, startTask } from "./standing.js";
import { callProblem, notBefore } from "./submit.js";
import { addTicket, answerError, awaitResult, errorOf } from "./tickets.js";

/** Most messages change no option, so a declared task's spec is made once. */
const declaredSpecs = new WeakMap<Version["tasks"][number], TaskSpec>();

function refusal(path: string, problem: string): RejectedError {
  return new RejectedError(`${path}: ${problem.replace(/\.$/, "")}.`);
}

interface Plan {
  step: Step;
  spec: TaskSpec;
  until: number | null;
  /** Kept objects, and the numbers of earlier steps. */
  inputs: (ObjectRecord | number)[];
}

function plan(tables: Tables, { id, job }: Deployment, version: Version, step: Step): Plan {
  const declared = version.tasks.find(([name]) => name === step.task);
  if (!declared) {
    const names = clip(version.tasks.map(([name]) => name).join(", "), 300);
    throw refusal(`${step.path}task`, `deployment ${show(id)} has no task ${show(step.task)}. It has ${names}`);
  }
  const options = step.options ? { ...declared[1], ...stepOptions(step.options) } : declared[1];
  const spec = (!step.options && declaredSpecs.get(declared)) || {
    ...parseTaskOptions(step.task, options),
    code: version.hash,
  };
  if (!step.options) declaredSpecs.set(declared, spec);
  const { limits } = tables.policy;
  const problem =
    pastLimit(limits, "returns", spec.returns, "it") ??
    pastLimit(limits, "arguments", step.inputs.length, "it") ??
    callProblem(tables, spec) ??
    (step.args instanceof Uint8Array ? undefined : blobProblem(tables, step.args));
  if (problem) throw refusal(`${step.path}task`, problem);
  const inputs = step.inputs.map((input) => {
    if ("step" in input) return input.step;
    const kept = tables.names.get(scoped(job.profile.queue, input.name));
    if (kept) return kept.object;
    throw refusal(
      input.path,
      `no object is kept as ${clip(show(input.name), 200)} in queue ${job.profile.queue}. Store it with keep()`,
    );
  });
  return { step, spec, inputs, until: notBefore(tables, parseDelay(options.delay, "The delay")) };
}

function start(tables: Tables, deployment: Deployment, submission: Submission, out: Outbox): ObjectRecord {
  const { job, versions } = deployment;
  const version = submission.version === null ? (versions[0] as Version) : findVersion(deployment, submission.version);
  if (typeof version === "string") throw refusal("version", version);
  const plans = submission.steps.map((step) => plan(tables, deployment, version, step));
  const results: ObjectRecord[] = [];
  for (const { step, spec, until, inputs: named } of plans) {
    const inputs = named.map((input) => (typeof input === "number" ? (results[input] as ObjectRecord) : input));
    const args = step.args instanceof Uint8Array ? step.args : null;
    if (!(step.args instanceof Uint8Array))
      inputs.push(makeObject(tables, job, { kind: "blob", blob: step.args, contains: NONE, copies: NONE }, out));
    const outputs = startTask(
      tables,
      job,
      spec,
      { args, inputs: inputs.length > 0 ? inputs : NONE, refs: NONE, until, trace: submission.original.trace },
      out,
    );
    results.push(asOne(tables, job, outputs, out));
  }
  // The tuple of a task that nobody reads.
  results.forEach((result, index) => index !== submission.result && freeIfUnheld(tables, result, out));
  return results[submission.result] as ObjectRecord;
}

export function notAllowed(user: string, { id, job }: Deployment): string {
  return `user ${show(user)} may not submit to deployment ${show(id)}. Ask to be put in the submitacl of queue ${job.profile.queue}`;
}

/** RabbitMQ knows no groups, so its user is in one of its own name. Whoever can add a BullMQ job can write to Redis. */
function checkSender(tables: Tables, deployment: Deployment, { broker, user }: Original): void {
  if (user === undefined) {
    if (broker !== "amqp" || !tables.policy.needsAmqpUser) return;
    throw refusal("userId", "it is missing, and this cluster requires it. Set that property to your RabbitMQ user");
  }
  const { tenant } = deployment.job;
  if (tenant && !maySubmit(tenant, { user, groups: [user] })) throw refusal("userId", notAllowed(user, deployment));
}

export function discardArguments(tables: Tables, { steps }: Submission, out: Outbox): void {
  for (const { args } of steps) if (!(args instanceof Uint8Array)) discardBlob(tables, args.key, out);
}

/** It throws a `HeddleError` before its first change, or not at all. */
export function admit(tables: Tables, submission: Submission, out: Outbox): Ticket {
  const { key, fingerprint, ttl, retry, problem } = submission;
  if (problem) throw refusal("The message", problem);
  const deployment = tables.deployments.get(submission.deployment);
  if (!deployment) throw refusal("deployment", unknownDeployment(submission.deployment));
  checkSender(tables, deployment, submission.original);
  const id = scoped(deploymentScope(deployment.id), key);
  const known = tables.tickets.get(id);
  if (known && known.fingerprint !== fingerprint) {
    throw refusal("key", `${show(key)} has been used with another task or other arguments. Use a new key`);
  }
  if (known && !(retry && errorOf(known.result))) return known;
  const ticket = addTicket(
    tables,
    id,
    deployment.job,
    { fingerprint, ttl, result: start(tables, deployment, submission, out) },
    out,
  );
  throttleIfNeeded(tables, deployment);
  return ticket;
}

export function onSubmission(tables: Tables, submission: Submission, out: Outbox): void {
  const { key, ttl, original } = submission;
  try {
    const ticket = admit(tables, submission, out);
    if (original.replyTo) {
      ticket.waiting.push(original.replyTo);
      tables.tickets.touch(ticket);
      awaitResult(tables, ticket, out);
    }
  } catch (error) {
    // Every check comes before the first change.
    if (!(error instanceof HeddleError)) throw error;
    answerError(tables, key, null, original, rejection(error.message), Number.MAX_SAFE_INTEGER / 2, out);
    if (original.replyTo) answerError(tables, key, original.replyTo, null, rejection(error.message), ttl, out);
  }
  discardArguments(tables, submission, out);
}

export function onRefusal(tables: Tables, { key, to, reason }: Produced["refusals"][number], out: Outbox): void {
  answerError(tables, key, to, null, rejection(reason), DEFAULT_TTL, out);
}
