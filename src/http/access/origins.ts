// Keeps other web origins from reading or acting through a user's browser.
import type { IncomingHttpHeaders } from "node:http";
import { isIPv4 } from "node:net";
import { clip, show } from "../../protocol/units.js";
import { Forbidden } from "../errors.js";

export const SECURITY_HEADERS = {
  "content-security-policy":
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
};

export function isLoopback(host: string): boolean {
  return ["localhost", "::1", "[::1]"].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith("127."));
}

/** A site can point its own name at loopback, and is then its own origin. Any port will do, for tunnels. */
export function checkHost({ host = "" }: IncomingHttpHeaders): void {
  if (isLoopback(host.replace(/:\d+$/, ""))) return;
  throw new Forbidden(
    `This server is on loopback, and refuses the Host ${show(clip(host, 100))}: call it as localhost or 127.0.0.1.`,
  );
}

/** `isPage` is for the dashboard's files, to which other sites may link. */
export function checkOrigin(headers: IncomingHttpHeaders, isPage: boolean): void {
  const { host, origin, "sec-fetch-site": site, "sec-fetch-dest": destination } = headers;
  // A browser's own word holds behind a proxy too. It gives none over plain HTTP to another machine.
  const isOwn = site
    ? site === "same-origin" || site === "none"
    : origin === undefined || (URL.canParse(origin) && new URL(origin).host === host?.toLowerCase());
  if (isOwn || (isPage && destination === "document")) return;
  throw new Forbidden("Pages of other origins may not use this server: call it from a program, or from its dashboard.");
}
