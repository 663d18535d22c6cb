// Which `s3://` objects a producer may pass to a deployment as a `$file`.
import { UsageError } from "../errors.js";
import { parseS3 } from "../values/files.js";
import { show } from "../units.js";

/** Some servers and proxies resolve these steps, which would lead out of a prefix. */
const DOT_STEP = /[/\\]\.{1,2}([/\\]|$)/;

/** It ends with a slash, so that `uploads` does not open `uploads-private`. `own` is where heddle keeps its blobs. */
export function parseFilePrefix(given: string, what: string, own: string | undefined): string {
  const [bucket, key] = parseS3(given, what, true);
  const prefix = `s3://${bucket}/${key}`.replace(/\/?$/, "/");
  if (DOT_STEP.test(prefix) || prefix.includes("*"))
    throw new UsageError(`${what} must be a plain prefix, with no "*", "." or ".." step, not ${show(given)}.`);
  if (own && (own.startsWith(prefix) || prefix.startsWith(own)))
    throw new UsageError(`${what} ${show(given)} would open the cluster's own values in ${own}: name another prefix.`);
  return prefix;
}

export function isAllowedFile(url: string, prefixes: readonly string[]): boolean {
  return !DOT_STEP.test(url) && prefixes.some((prefix) => url.startsWith(prefix));
}
