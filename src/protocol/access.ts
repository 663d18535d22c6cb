// Who may see and change what.

export interface Viewer {
  user: string;
  groups: string[];
}

/** Each may do all that those before it may. */
export const ROLES = ["view", "submit", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Caller extends Viewer {
  role: Role;
}

/** Whose a job is, and with it its tasks, objects and actors. */
export interface Owner {
  queue: string;
  user: string;
}

/** What a partition's ACLs give a viewer besides their own jobs: tenant queues, each with those below it. */
export interface Grants {
  user: string;
  see: string[];
  submit: string[];
  act: string[];
}

export function covers(paths: string[], queue: string): boolean {
  return paths.some((path) => `${queue}.`.startsWith(`${path}.`));
}

/** Null grants are an administrator's. What has no owner any more is for administrators alone. */
export function may(grants: Grants | null, what: "see" | "act", owner: Owner | undefined): boolean {
  if (!grants || !owner) return !grants;
  return owner.user === grants.user || covers(grants[what], owner.queue);
}
