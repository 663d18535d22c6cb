// What the queues' ACLs let a user do.
import type { Grants, Viewer } from "../../protocol/access.js";
import type { Acl } from "../../protocol/tenants.js";
import { pathToRoot, type Tenant, type TenantTables } from "./state.js";

function lets({ everyone, users, groups }: Acl, viewer: Viewer | null): boolean {
  if (everyone || !viewer) return everyone;
  return users.includes(viewer.user) || groups.some((group) => viewer.groups.includes(group));
}

/** A null viewer is one who has not said who they are. */
export function maySubmit(tenant: Tenant | null | undefined, viewer: Viewer | null): boolean {
  return pathToRoot(tenant).some(({ settings }) => lets(settings.submitAcl, viewer) || lets(settings.adminAcl, viewer));
}

/**
 * Whoever may submit to a queue sees its jobs, and its administrators change them too. Without a tenant file everyone
 * may submit, and sees only what is their own.
 */
export function grantsOf(tables: TenantTables, viewer: Viewer): Grants {
  const where = (...acls: ("submitAcl" | "adminAcl")[]): string[] =>
    [...tables.tenants.values()]
      .filter(({ settings }) => acls.some((acl) => lets(settings[acl], viewer)))
      .map(({ id }) => id);
  const see = where("submitAcl", "adminAcl");
  return { user: viewer.user, see, submit: tables.config.has("config") ? see : ["root"], act: where("adminAcl") };
}
