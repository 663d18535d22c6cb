import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { ConnectionError } from "../../protocol/errors.js";

// Below the range that systems use for outgoing connections, one of which could take the port during a restart.
const FIRST_PORT = 20_000;
const LAST_PORT = 32_000;
const TRIES = 200;

export function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

/** A loopback port that was free a moment ago. The caller must cope with losing it. */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < TRIES; tries++) {
    const port = randomInt(FIRST_PORT, LAST_PORT + 1);
    if (await isFree(port)) return port;
  }
  throw new ConnectionError(
    `Found no free port from ${FIRST_PORT} to ${LAST_PORT} on 127.0.0.1. Check that this user may listen there.`,
  );
}
