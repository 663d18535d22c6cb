// Takes secrets out of what a program has printed, which becomes objects without passing through the node's masking.
import { closeSync, openSync, writeSync } from "node:fs";
import { piecesNow } from "../../../support/files.js";
import { ownSecrets } from "../../secrets.js";

/** Read before any task can change the environment. */
const SECRETS = ownSecrets(process.env)
  .map((value) => Buffer.from(value.trim()))
  .filter(({ length }) => length > 0);

/** Writes asterisks over each secret. Only whole ones, since the file may be data. */
export function maskSecretsIn(path: string): void {
  if (SECRETS.length === 0) return;
  const overlap = Math.max(...SECRETS.map(({ length }) => length)) - 1;
  const fd = openSync(path, "r+");
  let window = Buffer.alloc(0);
  let end = 0;
  try {
    for (const piece of piecesNow(path)) {
      window = Buffer.concat([window.subarray(Math.max(0, window.length - overlap)), piece]);
      end += piece.length;
      for (const secret of SECRETS)
        for (let at = window.indexOf(secret); at >= 0; at = window.indexOf(secret, at + secret.length))
          writeSync(fd, "*".repeat(secret.length), end - window.length + at);
    }
  } finally {
    closeSync(fd);
  }
}
