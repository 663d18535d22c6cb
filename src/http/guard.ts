// Who a caller is, and whether their role is enough.
import { userInfo } from "node:os";
import { ROLES } from "../protocol/access.js";
import type { Caller, Role } from "../protocol/access.js";
import { UsageError } from "../protocol/errors.js";
import { show } from "../protocol/units.js";
import { Tokens } from "../store/tokens.js";
import { Forbidden, Unauthorized } from "./errors.js";
import { isLoopback } from "./origins.js";
import type { Source } from "./source.js";

const CREATE = `"heddle token create --user NAME --role ROLE"`;

/** For probes. */
const NOBODY: Caller = { user: "nobody", groups: [], role: "view" };

function localAdministrator(): Caller {
  try {
    return { user: userInfo().username, groups: [], role: "admin" };
  } catch {
    // A container may run under a user id that has no name.
    return { ...NOBODY, role: "admin" };
  }
}

/** It asks Redis each time, so a revocation holds at once, and nobody gets in while Redis is away. */
export class Guard {
  private readonly local = localAdministrator();

  private constructor(
    private readonly tokens: Tokens | undefined,
    readonly isOnLoopback: boolean,
  ) {}

  /** Refuses a host that other machines could reach, unless there are tokens. */
  static async open({ services, cluster }: Source, host: string): Promise<Guard> {
    const tokens = services && new Tokens(services.redis, cluster);
    if (isLoopback(host) || (await tokens?.count())) return new Guard(tokens, isLoopback(host));
    throw new UsageError(
      `--http-host ${show(host)} is not loopback, and the cluster has no tokens: make one with ${CREATE}, or use 127.0.0.1.`,
    );
  }

  async admit(authorization: string | undefined, role: Role | null): Promise<Caller> {
    if (role === null) return NOBODY;
    const caller = await this.identify(authorization);
    if (ROLES.indexOf(caller.role) >= ROLES.indexOf(role)) return caller;
    throw new Forbidden(`This needs the role ${role}, and the token has ${caller.role}: ask for another.`);
  }

  private async identify(authorization = ""): Promise<Caller> {
    if (!this.tokens) return this.local;
    const token = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
    if (token === undefined) {
      if (this.isOnLoopback && (await this.tokens.count()) === 0) return this.local;
      throw new Unauthorized(`This needs a token, sent as "Authorization: Bearer TOKEN". Make one with ${CREATE}.`);
    }
    const found = await this.tokens.find(token);
    if (!found) throw new Unauthorized(`The token is unknown or has been revoked. Make one with ${CREATE}.`);
    return { user: found.user, groups: found.groups, role: found.role };
  }
}
