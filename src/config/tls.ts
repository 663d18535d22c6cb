// Whom a connection trusts, how it proves itself, and what to do when either is refused.
import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { type ConnectionOptions, createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { codeOf, messageOf, UsageError } from "../protocol/errors.js";
import { MIB } from "../protocol/units.js";
import type { TlsFiles } from "./tls-files.js";
import { loadFile } from "./user-file.js";

const LARGEST_FILE = 2 * MIB;

/** A context parses all the public authorities, so the last one is kept for as long as its files say the same. */
let latest: { texts: string; context: SecureContext } | undefined;

function readPem(path: string | undefined, setting: string, holds: "CERTIFICATE" | "PRIVATE KEY"): string | undefined {
  if (path === undefined) return undefined;
  return loadFile(path, setting, LARGEST_FILE, ({ bytes }) => {
    const text = bytes.toString("latin1");
    try {
      if (bytes.length > LARGEST_FILE || !text.includes(`${holds}-----`)) throw new Error("not PEM");
      // Node would pass over a damaged authority in silence.
      if (holds === "CERTIFICATE") new X509Certificate(text);
      return text;
    } catch {
      throw new UsageError(`${setting} must be a PEM file with a ${holds.toLowerCase()}.`);
    }
  });
}

/** Reads the files, and throws `UsageError` if they are unfit. A private authority is trusted beside the public ones. */
export function secureContext({ caFile, certFile, keyFile }: TlsFiles): SecureContext | undefined {
  if (!certFile !== !keyFile)
    throw new UsageError("A client certificate needs both HEDDLE_CERT_FILE and HEDDLE_KEY_FILE: set both, or neither.");
  if (!caFile && !certFile) return undefined;
  const ca = readPem(caFile, "HEDDLE_CA_FILE", "CERTIFICATE");
  const cert = readPem(certFile, "HEDDLE_CERT_FILE", "CERTIFICATE");
  const key = readPem(keyFile, "HEDDLE_KEY_FILE", "PRIVATE KEY");
  const texts = JSON.stringify([ca, cert, key]);
  try {
    if (latest?.texts !== texts)
      latest = { texts, context: createSecureContext({ ca: ca && [ca, ...rootCertificates], cert, key }) };
    return latest.context;
  } catch (error) {
    throw new UsageError(
      `Cannot use ${keyFile} (${reasonOf(error)}): set HEDDLE_KEY_FILE to the key of ${certFile}, without a passphrase.`,
    );
  }
}

export function tlsOptions(files: TlsFiles, host: string): ConnectionOptions {
  // Node names the server to a proxy only when it is told to, and an address must not be named.
  const isAddress = isIP(host.replace(/^\[|\]$/g, "")) !== 0;
  return { secureContext: secureContext(files), servername: isAddress ? undefined : host };
}

/** OpenSSL's own messages run over lines, and name its source files. */
function reasonOf(error: unknown): string {
  const message = messageOf(error);
  return (/error:[\dA-F]+:[^:]*:[^:]*:([^:\n]+)/.exec(message)?.[1] ?? message).trim().replace(/[.:]$/, "");
}

const REMEDIES: [RegExp, (setting: string) => string][] = [
  [/ALTNAME_INVALID/, (setting) => `use a name that its certificate has in ${setting}, or issue one for this name`],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)/, () => "renew its certificate, or correct this machine's clock"],
  [
    /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)|CERT_(UNTRUSTED|SIGNATURE_FAILURE)/,
    () => "set HEDDLE_CA_FILE to the certificate of the authority that signed this server's",
  ],
  [
    /alert.(certificate|bad.certificate|unknown.ca|handshake.failure)/i,
    () => "set HEDDLE_CERT_FILE and HEDDLE_KEY_FILE to a client certificate that it trusts",
  ],
  [/wrong.version.number|packet.length.too.long/i, (setting) => `it does not speak TLS there, so correct ${setting}`],
];

/** Why a connection to the service of `setting` failed, in brackets, and what to do about it. */
export function explainFailure(error: unknown, setting: string, otherwise = `start it, or correct ${setting}`): string {
  const reason = reasonOf(error);
  const remedy = REMEDIES.find(([pattern]) => pattern.test(`${String(codeOf(error))} ${reason}`))?.[1](setting);
  return `(${reason}): ${remedy ?? otherwise}`;
}
