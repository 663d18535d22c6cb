// Which files may hold credentials. They are shipped only if `runtimeEnv.files` names them.
import { basename, dirname, relative, sep } from "node:path";

const SETTINGS = /^\.env|\.env$|^\.(npmrc|netrc|git)$/;
const KEY_FILE = /\.(pem|key|p8|p12|pfx|ppk|jks|keystore)$|^id_(rsa|dsa|ecdsa|ed25519)/i;
/** The body tells a key from code or prose that mentions one. In JSON, line breaks are escaped. */
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn])+([A-Za-z0-9+/]{40}|Proc-Type)/;

/** No file of keys is larger. */
export const LARGEST_KEY_FILE = 256 * 1024;

export const isSettingsFile = (path: string): boolean => SETTINGS.test(basename(path));
export const hasPrivateKey = (bytes: Buffer): boolean =>
  bytes.length <= LARGEST_KEY_FILE && PRIVATE_KEY.test(bytes.toString("latin1"));

/** Whether a dotfile or a dot folder lies on the way from a folder, which may itself be in one. */
export function isHidden(path: string, from: string): boolean {
  return relative(from, path)
    .split(sep)
    .some((step) => step.startsWith(".") && step !== "..");
}

/** Goes by the name alone. `asker` is a file, or anything in the folder, that has led to it. */
export function looksSecret(path: string, asker: string): boolean {
  return isHidden(path, dirname(asker)) || isSettingsFile(path) || KEY_FILE.test(basename(path));
}
