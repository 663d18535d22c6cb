// The HTTP API's tokens. Redis has only their hashes; a token is 256 random bits, so a fast hash is enough.
import { hash, randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import type { Caller } from "../protocol/access.js";
import type { Millis } from "../protocol/ids.js";
import { clusterKeys } from "./keys.js";
import { runScript } from "./redis.js";

const ID_LENGTH = 12;

export interface TokenRow extends Caller {
  /** The start of its hash. */
  id: string;
  createdAt: Millis;
}

export class Tokens {
  private readonly key: string;
  private readonly identity: string;

  constructor(
    private readonly redis: Redis,
    cluster: string,
  ) {
    ({ tokens: this.key, identity: this.identity } = clusterKeys(redis, cluster));
  }

  async create({ user, groups, role }: Caller): Promise<TokenRow & { token: string }> {
    const token = `heddle_${randomBytes(32).toString("base64url")}`;
    const digest = hash("sha256", token);
    const row: TokenRow = { id: digest.slice(0, ID_LENGTH), user, groups, role, createdAt: Date.now() };
    await this.redis.hset(this.key, digest, JSON.stringify(row));
    return { ...row, token };
  }

  async find(token: string): Promise<TokenRow | undefined> {
    const row = await this.redis.hget(this.key, hash("sha256", token));
    return row === null ? undefined : (JSON.parse(row) as TokenRow);
  }

  count(): Promise<number> {
    return this.redis.hlen(this.key);
  }

  /** Whether the cluster has a token, or has revoked one. */
  async haveExisted(): Promise<boolean> {
    return (await this.count()) > 0 || (await this.redis.hexists(this.identity, "guarded")) === 1;
  }

  /** Oldest first. */
  async list(): Promise<TokenRow[]> {
    const rows = (await this.redis.hvals(this.key)).map((row) => JSON.parse(row) as TokenRow);
    return rows.sort((a, b) => a.createdAt - b.createdAt);
  }

  /** False if no token has that id. */
  async revoke(id: string): Promise<boolean> {
    const digests = (await this.redis.hkeys(this.key)).filter((digest) => digest.slice(0, ID_LENGTH) === id);
    return (
      digests.length > 0 && (await runScript<number>(this.redis, "revoke", [this.key, this.identity], digests)) > 0
    );
  }
}
