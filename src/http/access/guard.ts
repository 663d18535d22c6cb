// Who a caller is, and whether their role is enough.
import type { IncomingHttpHeaders } from "node:http";
import { userInfo } from "node:os";
import { type Caller, ROLES, type Role } from "../../protocol/access.js";
import { UsageError } from "../../protocol/errors.js";
import { show } from "../../protocol/units.js";
import { Tokens } from "../../store/tokens.js";
import type { Log } from "../../support/log.js";
import { Forbidden, Unauthorized } from "../errors.js";
import { TokenMarker } from "./token-marker.js";
import { isLoopback } from "./origins.js";
import type { Source } from "../source.js";

const CREATE = `"heddle token create --user NAME --role ROLE"`;

const PROXY_HEADERS = ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

/** For probes. */
const NOBODY: Caller = { user: "nobody", groups: [], role: "view" };

export interface GuardOptions {
  host: string;
  source: Source;
  log: Log;
  /** In PEM. With them it serves HTTPS. */
  tls?: { cert: Buffer; key: Buffer } | undefined;
  /** The operator's word that callers reach it only through a proxy that has TLS. */
  isBehindProxy?: boolean | undefined;
}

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
    /** An embedded cluster has none. */
    private readonly store: { tokens: Tokens; marker: TokenMarker } | undefined,
    readonly isOnLoopback: boolean,
    private readonly isBehindProxy: boolean,
  ) {}

  /** Refuses to let other machines in without tokens, or to take their tokens in the clear. */
  static async open({ source, host, tls, isBehindProxy = false, log }: GuardOptions): Promise<Guard> {
    const { services, cluster } = source;
    const isOnLoopback = isLoopback(host);
    if (!isOnLoopback && !tls && !isBehindProxy) {
      throw new UsageError(
        `--http-host ${show(host)} is not loopback, so tokens would travel in the clear: ` +
          "set HEDDLE_HTTP_CERT and HEDDLE_HTTP_KEY, or pass --http-behind-proxy if a proxy in front of it has TLS.",
      );
    }
    const tokens = services && new Tokens(services.redis, cluster);
    const store = tokens && { tokens, marker: await TokenMarker.open(tokens, services.settings, log) };
    const guard = new Guard(store, isOnLoopback, isBehindProxy);
    try {
      if (isOnLoopback || (await store?.marker.isSet())) return guard;
      throw new UsageError(
        `--http-host ${show(host)} is not loopback, and the cluster has no tokens: make one with ${CREATE}, or use 127.0.0.1.`,
      );
    } catch (error) {
      guard.close();
      throw error;
    }
  }

  async admit(headers: IncomingHttpHeaders, role: Role | null): Promise<Caller> {
    if (role === null) return NOBODY;
    const caller = await this.identify(headers);
    if (ROLES.indexOf(caller.role) >= ROLES.indexOf(role)) return caller;
    throw new Forbidden(`This needs the role ${role}, and the token has ${caller.role}: ask for another.`);
  }

  close(): void {
    this.store?.marker.close();
  }

  private async identify(headers: IncomingHttpHeaders): Promise<Caller> {
    // A proxy's callers come from loopback too, wherever they are.
    const isLocal = this.isOnLoopback && !this.isBehindProxy && !PROXY_HEADERS.some((name) => name in headers);
    if (!this.store) {
      if (isLocal) return this.local;
      throw new Forbidden(
        "An embedded cluster has no tokens, and so serves no proxy: call it directly, or use ssh -L.",
      );
    }
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
    if (token === undefined) {
      if (!(await this.store.marker.isSet()) && isLocal) return this.local;
      throw new Unauthorized(`This needs a token, sent as "Authorization: Bearer TOKEN". Make one with ${CREATE}.`);
    }
    const found = await this.store.tokens.find(token);
    if (!found) throw new Unauthorized(`The token is unknown or has been revoked. Make one with ${CREATE}.`);
    // So that this process remembers that there are tokens, should Redis be emptied.
    await this.store.marker.isSet();
    return { user: found.user, groups: found.groups, role: found.role };
  }
}
