// Answers operators, each with no more than their grants allow.
import { covers, may } from "../protocol/access.js";
import type { Grants } from "../protocol/access.js";
import type { Submission } from "../protocol/durable.js";
import { HeddleError, messageOf } from "../protocol/errors.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { JobId, ObjectId, TaskId } from "../protocol/ids.js";
import type { Answers, Asked, Question } from "../protocol/questions.js";
import type { Status } from "../protocol/status.js";
import { show } from "../protocol/units.js";
import { weighSubmission } from "../protocol/weight.js";
import { grantsOf } from "../scheduler/admission.js";
import { deploymentScope, scoped } from "../state/durable.js";
import type { Job, ObjectRecord } from "../state/records.js";
import { statusOf } from "../state/status.js";
import { Tables } from "../state/tables.js";
import { cancelOne, cancelTree, producerOf } from "./cancelling.js";
import { Outbox } from "./outbox.js";
import { admit, discardArguments, notAllowed } from "./producers.js";
import { readTicket } from "./results.js";
import { dismiss } from "./senders.js";
import { demandOf } from "./views/demand.js";
import { dumpOf } from "./views/dump.js";
import { explain } from "./views/explain.js";
import { pageOf } from "./views/lists.js";
import { jobView, ownerOf } from "./views/rows.js";

/** These may change the tables. */
const ACTS: Question["op"][] = ["cancel", "submit", "result"];

class Forbidden extends Error {}

function check(grants: Grants | null, what: "see" | "act", job: Job | undefined, id: string): void {
  if (may(grants, what, ownerOf(job))) return;
  const acl = what === "see" ? "submitacl or adminacl" : "adminacl";
  throw new Forbidden(`${id} belongs to another tenant: ask to be put in the ${acl} of its queue.`);
}

function visibleStatus(tables: Tables, grants: Grants | null): Status {
  const status = statusOf(tables);
  if (!grants) return status;
  const sees = (job: string): boolean => may(grants, "see", ownerOf(tables.jobs.get(job as JobId)));
  const own = <Row extends { job: string }>(rows: Row[]): Row[] => rows.filter(({ job }) => sees(job));
  return {
    ...status,
    nodes: status.nodes.map((node) => ({
      ...node,
      usage: node.usage && { ...node.usage, executors: own(node.usage.executors) },
    })),
    jobs: status.jobs.filter(({ id }) => sees(id)),
    actors: own(status.actors),
    groups: own(status.groups),
    targets: {
      ...status.targets,
      warnings: status.targets.warnings.filter((text) => text.startsWith("Target")),
      orphans: own(status.targets.orphans),
    },
    sweeps: status.sweeps.filter(({ queue, name }) => sees(tables.sweeps.get(scoped(queue, name))?.job.id ?? "")),
  };
}

function* cancelAll(tables: Tables, job: Job, why: string, force: boolean, out: Outbox): Generator<void> {
  const before = tables.nextSerial;
  for (const task of job.tasks) yield void (task.serial < before && cancelOne(tables, task, why, force, out));
}

function cancel(
  tables: Tables,
  { id, force, by }: Extract<Question, { op: "cancel" }>,
  grants: Grants | null,
  out: Outbox,
): Answers["cancel"] {
  const object = tables.objects.get(id as ObjectId);
  const task = tables.tasks.get(id as TaskId) ?? (object && producerOf(tables, object));
  const job = task?.spec.job ?? tables.jobs.get(object?.job ?? (id as JobId));
  if (!job && !object) return null;
  check(grants, "act", job, id);
  const why = ` by ${show(by)}`;
  if (task) {
    const wasOver = task.state.kind === "finished" && !task.children?.size;
    cancelTree(tables, task, why, force, out);
    return !wasOver;
  }
  if (object || !job || job.phase === "ending") return false;
  const driver = tables.senders.get(job.id);
  // A standing job stays, ready for new work.
  if (!driver) return (tables.agenda.add(job.id, cancelAll(tables, job, why, force, out)), job.unfinished > 0);
  const error: ErrorRecord = { code: "CANCELLED", message: `The job was cancelled${why}.` };
  for (const attempt of force ? job.attempts : [])
    out.order(attempt.node, { type: "stop", attempt: attempt.id, force });
  dismiss(tables, driver, `was cancelled${why}`, error, out);
  return true;
}

function result(tables: Tables, name: string, key: string, grants: Grants | null, out: Outbox): Answers["result"] {
  const ticket = tables.tickets.get(scoped(deploymentScope(name), key));
  // A key that has outlasted its deployment is not the next one's of that name.
  const job = ticket ? tables.jobs.get(ticket.job) : tables.deployments.get(name)?.job;
  if (ticket || job) check(grants, "see", job, `Deployment ${show(name)}`);
  return ticket ? readTicket(tables, ticket, out) : null;
}

function submit(tables: Tables, submission: Submission, grants: Grants | null, out: Outbox): Answers["submit"] {
  const deployment = tables.deployments.get(submission.deployment);
  out.weight += weighSubmission(submission);
  try {
    if (grants && deployment && !covers(grants.see, deployment.job.profile.queue))
      throw new Forbidden(`deployment: ${notAllowed(grants.user, deployment)}.`);
    admit(tables, submission, out);
    return result(tables, submission.deployment, submission.key, grants, out) as Answers["submit"];
  } catch (error) {
    if (error instanceof HeddleError) return { rejected: error.message };
    throw error;
  } finally {
    discardArguments(tables, submission, out);
  }
}

function answer(tables: Tables, { question, grants }: Asked, out: Outbox): Answers[keyof Answers] {
  switch (question.op) {
    case "grants":
      return grantsOf(tables, question.viewer);
    case "status":
      return visibleStatus(tables, grants);
    case "list": {
      const job = tables.jobs.get(question.filter.job as JobId);
      if (job) check(grants, "see", job, job.id);
      return pageOf(tables, question, grants);
    }
    case "job": {
      const job = tables.jobs.get(question.id as JobId);
      return job ? (check(grants, "see", job, job.id), jobView(tables, job)) : null;
    }
    case "explain": {
      const object = tables.objects.get(question.id as ObjectId);
      const row = tables.tasks.get(question.id as TaskId) ?? (object && producerOf(tables, object));
      const task = row?.state.kind === "finished" ? undefined : row;
      if (!task && !object) return null;
      check(grants, "see", task?.spec.job ?? tables.jobs.get((object as ObjectRecord).job), question.id);
      return explain(tables, task, object, grants);
    }
    case "demand":
      return demandOf(tables);
    case "meters":
      return tables.meters;
    case "dump":
      if (grants) throw new Forbidden("A dump shows every tenant's jobs: ask an administrator for it.");
      return dumpOf(tables);
    case "submit":
      return submit(tables, question.submission, grants, out);
    case "result":
      return result(tables, question.deployment, question.key, grants, out);
    case "cancel":
      return cancel(tables, question, grants, out);
    case "minimum":
      if (question.bundles.length > 0) tables.minimums.add({ id: question.user, bundles: question.bundles });
      else tables.minimums.deleteAt(question.user);
      return true;
  }
}

export function onQuestion(tables: Tables, asked: Asked, out: Outbox): void {
  try {
    const json = JSON.stringify(answer(tables, asked, out));
    out.weight += json.length;
    out.post(asked.address, { type: "answer", json }, true);
  } catch (error) {
    const isForbidden = error instanceof Forbidden;
    // A fault in reading has changed nothing, so it need not cost the partition a reload.
    if (!isForbidden && ACTS.includes(asked.question.op)) throw error;
    out.post(asked.address, { type: "refusal", isForbidden, message: messageOf(error) }, true);
  }
}
