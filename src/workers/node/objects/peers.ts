// Copies between nodes, over TLS with a key that comes from the cluster's secret, so the handshake proves both ends.
// A client sends a blob's key. The server sends its bytes, or none if it has no copy, and closes.
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import type { AddressInfo, OnReadOpts, Socket } from "node:net";
import { addAbortSignal, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { connect, createSecureContext, createServer } from "node:tls";
import type { ConnectionOptions, Server, TLSSocket } from "node:tls";
import { codeOf, messageOf, UsageError } from "../../../protocol/errors.js";
import type { Millis } from "../../../protocol/ids.js";
import type { Blob } from "../../../protocol/messages.js";
import { MIB } from "../../../protocol/units.js";
import { verified } from "../../../support/blobs.js";
import { piecesOf } from "../../../support/files.js";
import type { PeerAddress } from "./addresses.js";

const CONNECT_TIMEOUT: Millis = 2000;
/** A peer that sends nothing for this long is given up. */
const SILENCE: Millis = 10_000;
/** How long a peer that could not be reached is left alone. */
const SHUN: Millis = 30_000;
/** Node.js takes a pre-shared key only with a SHA-256 suite, and processors have instructions for this one. */
const TLS = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256", ecdhCurve: "X25519" } as const;

interface PeerOptions {
  address: PeerAddress;
  secret: string;
}

function write(socket: Socket, piece: Buffer): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => (socket.off("close", done), resolve());
    socket.on("close", done).write(piece, done);
  });
}

/** Decrypts straight into large pieces. A Buffer and an event for each record of 16 KiB would cost more than the cipher. */
function connectForPieces(options: ConnectionOptions): [socket: TLSSocket, pieces: Readable] {
  let piece = Buffer.allocUnsafeSlow(MIB);
  let filled = 0;
  const pieces = new Readable({ objectMode: true, highWaterMark: 2, read: () => void socket.resume() });
  const pass = (): boolean => {
    const whole = piece.subarray(0, filled);
    [piece, filled] = [Buffer.allocUnsafeSlow(MIB), 0];
    return pieces.push(whole);
  };
  const onread: OnReadOpts = {
    buffer: () => piece.subarray(filled),
    callback: (bytes) => (filled += bytes) < MIB || pass(),
  };
  const socket = connect({ ...options, onread } as ConnectionOptions);
  socket.on("end", () => (pass(), pieces.push(null))).on("error", (error: Error) => pieces.destroy(error));
  return [socket, pieces.on("error", () => {})];
}

/** A node's server and client. */
export class Peers {
  /** The path of a whole copy, if the node has one. */
  find: (key: string) => string | undefined = () => undefined;
  private readonly server: Server;
  private readonly clients = new Set<Socket>();
  private readonly tls: ConnectionOptions;
  private readonly shunnedUntil = new Map<string, Millis>();

  private constructor(private readonly options: PeerOptions) {
    const psk = createHmac("sha256", options.secret).update("heddle peers").digest();
    // The server has no certificate and the client trusts none, so only the key can complete a handshake.
    this.server = createServer({ ...TLS, pskCallback: () => psk, handshakeTimeout: SILENCE })
      .on("connection", (socket: Socket) => this.clients.add(socket.on("close", () => this.clients.delete(socket))))
      .on("tlsClientError", (_, socket) => socket.destroy())
      .on("secureConnection", (socket) => void this.serve(socket));
    this.tls = {
      secureContext: createSecureContext({ ...TLS, ca: [] }),
      rejectUnauthorized: true,
      pskCallback: () => ({ psk, identity: "heddle" }),
      checkServerIdentity: () => undefined,
    };
  }

  static async open(options: PeerOptions): Promise<Peers> {
    const peers = new Peers(options);
    const { host, port } = options.address;
    await once(peers.server.listen(port, host), "listening").catch((error: unknown) => {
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
    const { hostname, port } = new URL(`tls://${peer}`);
    const [socket, pieces] = connectForPieces({ ...this.tls, host: hostname.replace(/[[\]]/g, ""), port: +port });
    addAbortSignal(signal, socket);
    socket.setTimeout(CONNECT_TIMEOUT, () => socket.destroy(new Error("it does not answer")));
    socket.once("connect", () => socket.setTimeout(SILENCE).setNoDelay());
    try {
      await once(socket, "secureConnect").catch((error: unknown) => {
        if (!signal.aborted) this.shun(peer);
        const isRefused = /^(EPROTO|ERR_SSL_)/.test(String(codeOf(error)));
        throw isRefused ? new Error("it has another HEDDLE_CLUSTER_SECRET, or is no node of this release") : error;
      });
      socket.write(blob.key);
      await once(pieces, "readable");
      const first = pieces.read() as Buffer;
      if (first.length === 0) return false;
      pieces.unshift(first);
      await pipeline(verified(blob, pieces), createWriteStream(path, { highWaterMark: 4 * MIB }));
      return true;
    } finally {
      socket.destroy();
    }
  }

  close(): void {
    this.server.close();
    for (const socket of this.clients) socket.destroy();
  }

  private shun(peer: string): void {
    const now = performance.now();
    for (const [other, until] of this.shunnedUntil) if (until < now) this.shunnedUntil.delete(other);
    this.shunnedUntil.set(peer, now + SHUN);
  }

  private async serve(socket: TLSSocket): Promise<void> {
    socket.setNoDelay().on("error", () => {});
    socket.setTimeout(6 * SILENCE, () => socket.destroy());
    try {
      // A key fits in one record of TLS, and so arrives whole.
      const path = this.find(String((await once(socket, "data"))[0]));
      // Once it is open, an eviction does it no harm. One buffer serves, since each write is awaited.
      for await (const piece of path ? piecesOf(path) : []) {
        if (socket.destroyed) return;
        await write(socket, piece);
      }
      socket.end();
    } catch {
      socket.destroy();
    }
  }
}
