// What a producer may ask of a deployment, and whose answers it may read.
import { covers, may, type Grants } from "../../protocol/access.js";
import { RejectedError } from "../../protocol/errors.js";
import { isAllowedFile } from "../../protocol/producers/allowed-files.js";
import type { Submission } from "../../protocol/submissions.js";
import { clip, show } from "../../protocol/units.js";
import { scoped } from "../../state/scopes.js";
import { ownerOf } from "../../state/views.js";
import type { Ticket } from "../submissions/state.js";
import { maySubmit } from "../tenants/access.js";
import { tenantOf } from "../tenants/state.js";
import type { Deployment, ProducerTables } from "./state.js";

export function notAllowed(user: string, { id, job }: Deployment): string {
  return `user ${show(user)} may not submit to deployment ${show(id)}. Ask to be put in the submitacl of queue ${job.profile.queue}`;
}

export function mayCall(grants: Grants | null, { job }: Deployment): boolean {
  return !grants || covers(grants.submit, job.profile.queue);
}

/** A key that has outlasted its deployment is not the next one's of that name, so the key's own job decides. */
export function mayRead(tables: ProducerTables, grants: Grants | null, { user, job }: Ticket): boolean {
  return may(grants, "see", ownerOf(tables.jobs.get(job))) || user === grants?.user;
}

/** RabbitMQ knows no groups, so its user is in one of its own name. One that has no name is in no ACL but `*`. */
function checkAmqpUser(deployment: Deployment, user: string | undefined): void {
  const [tenant, { profile }] = [tenantOf(deployment.job), deployment.job];
  if (!tenant || maySubmit(tenant, user === undefined ? null : { user, groups: [user] })) return;
  throw new RejectedError(
    user === undefined
      ? `userId: it is missing, and queue ${profile.queue} is not open to everyone. Set that property to your RabbitMQ user.`
      : `userId: ${notAllowed(user, deployment)}.`,
  );
}

/** With a tenant file, all whom the ACLs let in share a deployment's keys. */
function mayShareOverAmqp({ job }: Deployment, known: Ticket, user: string | undefined): boolean {
  return !!tenantOf(job) || !known.user || user === known.user || user === ownerOf(job)?.user;
}

function checkFiles({ id, filePrefixes }: Deployment, { steps }: Submission): void {
  for (const { path, files = [] } of steps) {
    const url = files.find((each) => !isAllowedFile(each, filePrefixes));
    if (url === undefined) continue;
    throw new RejectedError(
      `${path}args: deployment ${show(id)} does not allow the $file ${clip(show(url), 200)}. ` +
        `Use an address below a prefix that it was deployed with, as in "heddle deploy --allow-file s3://bucket/prefix/".`,
    );
  }
}

/** With no tenant file all users are in one queue, though nobody has said that they share what they keep. */
function checkNames(
  tables: ProducerTables,
  { job }: Deployment,
  { steps }: Submission,
  sender: string | undefined,
): void {
  if (tenantOf(job)) return;
  for (const { inputs } of steps)
    for (const input of inputs) {
      if (!("name" in input)) continue;
      const keeper = tables.names.get(scoped(job.profile.queue, input.name))?.user;
      if (!keeper || keeper === sender || keeper === ownerOf(job)?.user) continue;
      throw new RejectedError(
        `${input.path}: ${clip(show(input.name), 200)} is kept by another user. ` +
          "Keep it as the sender or as the deployment's user, or share the queue in a tenant file.",
      );
    }
}

/**
 * Throws `RejectedError` unless the sender may have this run, or be given the answer of the `known` ticket of its key.
 * `grants` are those of an HTTP caller. Whoever can add a BullMQ job can write to Redis, and is trusted.
 */
export function checkAccess(
  tables: ProducerTables,
  deployment: Deployment,
  submission: Submission,
  known: Ticket | undefined,
  grants: Grants | null,
): void {
  const { broker, user } = submission.original;
  if (broker === "amqp") checkAmqpUser(deployment, user);
  checkFiles(deployment, submission);
  if (broker === "amqp" || grants) checkNames(tables, deployment, submission, grants?.user ?? user);
  if (!known || (broker === "amqp" ? mayShareOverAmqp(deployment, known, user) : mayRead(tables, grants, known)))
    return;
  throw new RejectedError(`key: ${show(submission.key)} has been used by another user. Use a new key.`);
}
