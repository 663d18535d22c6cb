// Turns a producer's message into tasks, all or none, under its key.
import { rejection } from "../../handlers/callers.js";
import { discardBlob, freeIfUnheld } from "../../handlers/freeing.js";
import { blobProblem } from "../../handlers/objects.js";
import { makeObject } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { notBefore } from "../../handlers/submit.js";
import type { Grants } from "../../protocol/access.js";
import { type CallTerms, parseCallOptions } from "../../protocol/call-terms.js";
import { HeddleError, RejectedError } from "../../protocol/errors.js";
import { pastLimit } from "../../protocol/limits.js";
import { type AnyTaskOptions, parseTaskOptions, type TaskSpec } from "../../protocol/options.js";
import {
  DEFAULT_TTL,
  stepOptions,
  type Produced,
  type Step,
  type Submission,
  type Version,
} from "../../protocol/submissions.js";
import { clip, show } from "../../protocol/units.js";
import { writeSmall } from "../../protocol/values/small-values.js";
import { NONE } from "../../state/lists.js";
import type { ObjectRecord } from "../../state/records.js";
import { deploymentScope, scoped } from "../../state/scopes.js";
import { addAnswer, awaitResult } from "../submissions/answers.js";
import type { Ticket } from "../submissions/state.js";
import { claimTicket, type StartRoot } from "../submissions/tickets.js";
import { send } from "../workflows/mail.js";
import { checkAccess } from "./access.js";
import { findVersion, unknownDeployment } from "./deployments.js";
import type { Deployment, ProducerTables } from "./state.js";
import { throttleIfNeeded } from "./throttles.js";

/** Most messages change no option, so a declared task's spec is made once. */
const declaredSpecs = new WeakMap<Version["tasks"][number], TaskSpec>();

function refusal(path: string, problem: string): RejectedError {
  return new RejectedError(`${path}: ${problem.replace(/\.$/, "")}.`);
}

interface Plan {
  step: Step;
  spec: TaskSpec;
  until: number | null;
  terms: CallTerms | undefined;
  /** Kept objects, and the numbers of earlier steps. */
  inputs: (ObjectRecord | number)[];
}

/** What a version and a message together say of one task. */
export function specOfStep(
  { id }: Deployment,
  version: Version,
  step: Pick<Step, "path" | "task" | "options" | "files">,
): [TaskSpec, AnyTaskOptions] {
  const declared = version.tasks.find(([name]) => name === step.task);
  if (!declared) {
    const names = clip(version.tasks.map(([name]) => name).join(", "), 300);
    throw refusal(`${step.path}task`, `deployment ${show(id)} has no task ${show(step.task)}. It has ${names}`);
  }
  // A `$file` is read by the attempt, so the cache would know only its address.
  const changes = step.files?.length
    ? { ...(step.options && stepOptions(step.options)), cache: false }
    : step.options && stepOptions(step.options);
  const options = changes ? { ...declared[1], ...changes } : declared[1];
  const spec = (!changes && declaredSpecs.get(declared)) || {
    ...parseTaskOptions(step.task, options),
    code: version.hash,
  };
  if (!changes) declaredSpecs.set(declared, spec);
  return [spec, options];
}

function plan(tables: ProducerTables, deployment: Deployment, version: Version, step: Step): Plan {
  const { job } = deployment;
  const [spec, options] = specOfStep(deployment, version, step);
  const { delay, terms } = parseCallOptions(step.task, options);
  const { limits } = tables.policy;
  const problem =
    pastLimit(limits, "returns", spec.returns, "it") ??
    pastLimit(limits, "arguments", step.inputs.length, "it") ??
    tables.hooks.checkCall(tables, spec, job) ??
    (terms && tables.hooks.checkTerms(tables, terms, job)) ??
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
  return { step, spec, inputs, until: notBefore(tables, delay), terms };
}

function start(
  tables: ProducerTables,
  deployment: Deployment,
  submission: Submission,
  startRoot: StartRoot,
  out: StepOutput,
): ObjectRecord {
  const { job, versions } = deployment;
  const version = submission.version === null ? (versions[0] as Version) : findVersion(deployment, submission.version);
  if (typeof version === "string") throw refusal("version", version);
  const plans = submission.steps.map((step) => plan(tables, deployment, version, step));
  const results: ObjectRecord[] = [];
  for (const { step, spec, until, terms, inputs: named } of plans) {
    const inputs = named.map((input) => (typeof input === "number" ? (results[input] as ObjectRecord) : input));
    const args = step.args instanceof Uint8Array ? step.args : null;
    if (!(step.args instanceof Uint8Array))
      inputs.push(makeObject(tables, job, { kind: "blob", blob: step.args, contains: NONE, copies: NONE }, out));
    const { trace } = submission.original;
    const parts = { args, inputs: inputs.length > 0 ? inputs : NONE, refs: NONE, until, trace, terms };
    results.push(startRoot(job, step.path, spec, parts));
  }
  // The tuple of a task that nobody reads.
  results.forEach((result, index) => index !== submission.result && freeIfUnheld(tables, result, out));
  throttleIfNeeded(tables, deployment, out);
  return results[submission.result] as ObjectRecord;
}

export function discardArguments(tables: ProducerTables, { steps }: Submission, out: StepOutput): void {
  for (const { args } of steps) if (!(args instanceof Uint8Array)) discardBlob(tables, args.key, out);
}

/** The message's deployment, and the ticket that its key has so far. It throws unless the sender may use both. */
function checkMessage(
  tables: ProducerTables,
  submission: Submission,
  grants: Grants | null,
): { deployment: Deployment; known: Ticket | undefined } {
  if (submission.problem) throw refusal("The message", submission.problem);
  const deployment = tables.deployments.get(submission.deployment);
  if (!deployment) throw refusal("deployment", unknownDeployment(submission.deployment));
  const known = tables.tickets.get(scoped(deploymentScope(deployment.id), submission.key));
  checkAccess(tables, deployment, submission, known, grants);
  return { deployment, known };
}

/** It throws a `HeddleError` before its first change, or not at all. */
export function admit(tables: ProducerTables, submission: Submission, grants: Grants | null, out: StepOutput): Ticket {
  const { key, hash, fingerprint, ttl, isBrief, retry, steps, result } = submission;
  const { deployment, known } = checkMessage(tables, submission, grants);
  const scope = deploymentScope(deployment.id);
  // A graph goes by the name of the task whose result is its answer.
  const call = { task: steps[result]?.task ?? null, returns: 1, hash: hash ?? "", refs: [] };
  // A key stays its first sender's, whoever has it run again.
  const user = known ? known.user : (grants?.user ?? submission.original.user);
  const origin = { kind: "message", user, steps } as const;
  const ticket = claimTicket(
    tables,
    { scope, key, call, isHashed: hash !== undefined, fingerprint, callers: [], retry, ttl, isBrief, origin },
    "key:",
    (startRoot) => [deployment.job, start(tables, deployment, submission, startRoot, out)],
    out,
  );
  if (user !== ticket.user) tables.tickets.edit(ticket).user = user;
  return ticket;
}

/** For a message that is sent to a workflow. False if that has ended. It throws as `admit` does. */
export function deliver(
  tables: ProducerTables,
  submission: Submission,
  grants: Grants | null,
  out: StepOutput,
): boolean {
  const { key, steps } = submission;
  const { deployment } = checkMessage(tables, submission, grants);
  const [{ task: name, args: bytes }] = steps as [Step];
  if (!(bytes instanceof Uint8Array)) throw refusal("value", "Redis is near its memory limit, so send it again later");
  return send(tables, "", { key, deployment: deployment.id, name, id: submission.send?.id ?? null, bytes }, out);
}

function answerSender(tables: ProducerTables, submission: Submission, out: StepOutput): undefined {
  const { key, ttl, original, deployment } = submission;
  const isTaken = deliver(tables, submission, null, out);
  if (!original.replyTo) return;
  const { job } = tables.deployments.get(deployment) as Deployment;
  const objects = [
    makeObject(tables, job, { kind: "inline", bytes: writeSmall(isTaken) as Uint8Array, contains: NONE }, out),
  ];
  addAnswer(tables, key, { to: original.replyTo, objects, brief: undefined }, ttl, out);
}

export function onSubmission(
  tables: ProducerTables,
  { submission }: { submission: Submission },
  out: StepOutput,
): void {
  const { key, ttl, original } = submission;
  try {
    const ticket = submission.send ? answerSender(tables, submission, out) : admit(tables, submission, null, out);
    if (ticket && original.replyTo) {
      tables.tickets.edit(ticket).waiting = [...ticket.waiting, original.replyTo];
      awaitResult(tables, ticket, out);
    }
  } catch (error) {
    // Every check comes before the first change.
    if (!(error instanceof HeddleError)) throw error;
    const refused = rejection(error.message);
    addAnswer(tables, key, { original, error: refused }, Number.MAX_SAFE_INTEGER / 2, out);
    if (original.replyTo) addAnswer(tables, key, { to: original.replyTo, error: refused }, ttl, out);
  }
  discardArguments(tables, submission, out);
}

export function onRefusal(
  tables: ProducerTables,
  input: { refusal: Produced["refusals"][number] },
  out: StepOutput,
): void {
  const { key, to, reason } = input.refusal;
  addAnswer(tables, key, { to, error: rejection(reason) }, DEFAULT_TTL, out);
}
