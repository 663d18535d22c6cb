import { mkdirSync, mkdtempSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { removeTree } from "../../../support/files.js";

/** macOS allows 103 bytes and Linux 107, and Node.js cuts a longer path short without a word. */
const LONGEST_PATH = 103;
const PREFIX = "heddle-";
const NAME = "socket";

export interface Listener {
  path: string;
  /** Removes the path. A connection that was made goes on. */
  close(): void;
}

/** Takes one connection, in a folder that only this user can enter: inside `preferred`, if that path is short enough. */
export function listenOnce(
  preferred: string,
  onSocket: (socket: Socket) => void,
  onError: (error: Error) => void,
): Listener {
  const fits = (parent: string): boolean => Buffer.byteLength(join(parent, `${PREFIX}XXXXXX`, NAME)) <= LONGEST_PATH;
  const parent = [preferred, tmpdir()].find(fits) ?? "/tmp";
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, PREFIX));
  const path = join(folder, NAME);
  const server = createServer((socket) => (close(), onSocket(socket)));
  const close = (): void => {
    server.close();
    removeTree(folder);
  };
  server.on("error", onError).listen(path);
  return { path, close };
}
