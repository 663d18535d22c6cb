// Names and keys belong to a scope, and their rows' ids start with it.
import type { JobProfile } from "../protocol/messages.js";

/** An id within a scope, which is a tenant queue or, after `@`, a deployment. No scope has a space. */
export function scoped(scope: string, name: string): string {
  return `${scope} ${name}`;
}

export function unscoped(id: string): [scope: string, name: string] {
  const space = id.indexOf(" ");
  return [id.slice(0, space), id.slice(space + 1)];
}

/** Each user of a tenant queue has a standing job of their own, so that their limits hold for it too. */
export function queueJobId({ queue, user = "" }: Pick<JobProfile, "queue" | "user">): string {
  return scoped(queue, user);
}

export function deploymentScope(name: string): string {
  return `@${name}`;
}

export function userOf({ user = "nobody" }: JobProfile): string {
  return user;
}
