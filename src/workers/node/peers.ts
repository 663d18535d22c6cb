// Copies between nodes, over HTTP. A request is signed for one blob, so the secret itself never travels.
import { createHmac, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createWriteStream, statSync } from "node:fs";
import { createServer, get } from "node:http";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import { MIB } from "../../protocol/units.js";
import { verified } from "../../support/blobs.js";
import { piecesOf } from "../../support/files.js";
import type { PeerAddress } from "./addresses.js";

const CONNECT_TIMEOUT: Millis = 2000;
/** A peer that sends nothing for this long is given up. */
const SILENCE: Millis = 10_000;
/** How long a peer that could not be reached is left alone. */
const SHUN: Millis = 30_000;
const PATH = "/v1/blobs/";

interface PeerOptions {
  address: PeerAddress;
  secret: string;
}

function write(response: ServerResponse, piece: Buffer): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => (response.off("close", done), resolve());
    response.on("close", done).write(piece, done);
  });
}

/** A node's server and client. */
export class Peers {
  /** The path of a whole copy, if the node has one. */
  find: (key: string) => string | undefined = () => undefined;
  private readonly server: Server = createServer((request, response) => void this.serve(request, response));
  private readonly shunnedUntil = new Map<string, Millis>();

  private constructor(private readonly options: PeerOptions) {}

  static async open(options: PeerOptions): Promise<Peers> {
    const peers = new Peers(options);
    const { host, port } = options.address;
    await once(peers.server.setTimeout(6 * SILENCE).listen(port, host), "listening").catch((error: unknown) => {
      throw new UsageError(`The node cannot listen on ${host} (${messageOf(error)}): give it another --listen.`);
    });
    return peers;
  }

  /** As other nodes are told it. */
  get address(): string {
    const { host, port } = this.options.address.advertised;
    return `${host.includes(":") ? `[${host}]` : host}:${port || (this.server.address() as AddressInfo).port}`;
  }

  /** False if the peer has no copy. It throws if the peer fails, or sends the wrong bytes. */
  async download(peer: string, blob: Blob, path: string, signal: AbortSignal): Promise<boolean> {
    if (performance.now() < (this.shunnedUntil.get(peer) ?? 0)) return false;
    const headers = { authorization: this.sign(blob.key) };
    const request = get(`http://${peer}${PATH}${encodeURIComponent(blob.key)}`, {
      headers,
      signal,
      agent: false,
      timeout: CONNECT_TIMEOUT,
    });
    request.on("timeout", () => request.destroy(new Error("it does not answer"))).on("error", () => {});
    request.setTimeout(SILENCE);
    try {
      const [response] = (await once(request, "response").catch((error: unknown) => {
        if (!signal.aborted) this.shun(peer);
        throw error;
      })) as [IncomingMessage];
      if (response.statusCode === 404) return false;
      if (response.statusCode === 401) this.shun(peer);
      if (response.statusCode !== 200)
        throw new Error(
          response.statusCode === 401 ? "it has another HEDDLE_CLUSTER_SECRET" : `HTTP ${response.statusCode}`,
        );
      await pipeline(verified(blob, response), createWriteStream(path, { highWaterMark: 4 * MIB }));
      return true;
    } finally {
      request.destroy();
    }
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private shun(peer: string): void {
    const now = performance.now();
    for (const [other, until] of this.shunnedUntil) if (until < now) this.shunnedUntil.delete(other);
    this.shunnedUntil.set(peer, now + SHUN);
  }

  private sign(key: string): string {
    return `Bearer ${createHmac("sha256", this.options.secret).update(key).digest("base64url")}`;
  }

  private isSigned(key: string, given = ""): boolean {
    const [expected, actual] = [Buffer.from(this.sign(key)), Buffer.from(given)];
    return expected.length === actual.length && timingSafeEqual(expected, actual);
  }

  private async serve({ method, url = "", headers }: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const key = decodeURIComponent(url.slice(PATH.length));
      if (!this.isSigned(key, headers.authorization)) return void response.writeHead(401).end();
      const path = method === "GET" && url.startsWith(PATH) && this.find(key);
      if (!path) return void response.writeHead(404).end();
      response.writeHead(200, { "content-type": "application/octet-stream", "content-length": statSync(path).size });
      // Once it is open, an eviction does it no harm. One buffer serves, since each write is awaited.
      for await (const piece of piecesOf(path)) {
        if (response.destroyed) return;
        await write(response, piece);
      }
      response.end();
    } catch {
      response.destroy();
    }
  }
}
