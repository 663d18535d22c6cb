import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { codeOf, messageOf, UsageError } from "../../protocol/errors.js";
import { type Environment, setting } from "../../config/settings.js";
import type { GuardOptions } from "./guard.js";

const [CERT, KEY] = ["HEDDLE_HTTP_CERT", "HEDDLE_HTTP_KEY"];

function read(env: Environment, name: string): Buffer {
  const path = setting(env, name);
  if (!path) throw new UsageError(`HTTPS needs both ${CERT} and ${KEY}: set ${name} too.`);
  try {
    return readFileSync(path);
  } catch (error) {
    // The value is not shown: it may be the key itself.
    throw new UsageError(`${name} cannot be read (${String(codeOf(error))}): set it to the path of a PEM file.`);
  }
}

/** Undefined if the settings ask for plain HTTP. */
export function readCertificate(env: Environment): GuardOptions["tls"] {
  if (!setting(env, CERT) && !setting(env, KEY)) return undefined;
  const tls = { cert: read(env, CERT), key: read(env, KEY) };
  try {
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new UsageError(
      `${CERT} and ${KEY} cannot be used (${messageOf(error)}): give a certificate and its unencrypted key, in PEM.`,
    );
  }
}
