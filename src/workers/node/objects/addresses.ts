import { isIPv6 } from "node:net";
import { hostname } from "node:os";
import { UsageError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";

export interface PeerAddress {
  host: string;
  /** 0 for any that is free. */
  port: number;
  /** How other nodes reach it. Without a port, that is the one that it listens on. */
  advertised: { host: string; port: number };
}

function parseAddress(text: string, what: string): { host: string; port: number } {
  // As Kubernetes gives a pod's address. With a port it needs its brackets.
  if (isIPv6(text.trim()) && !text.includes("%")) return { host: text.trim(), port: 0 };
  const [, bracketed, plain, port = "0"] =
    /^(?:\[([\da-f:.]+)\]|([\w.-]{1,253}))(?::(\d{1,5}))?$/i.exec(text.trim()) ?? [];
  const host = bracketed ?? plain;
  if (host && !/^\d+$/.test(host) && Number(port) < 65_536) return { host, port: Number(port) };
  throw new UsageError(`${what} must be HOST or HOST:PORT, such as 10.0.0.5:7420 or [::1]:7420, not ${show(text)}.`);
}

/** Gives the address once it is known from which of the machine's addresses the node reaches Redis. */
export function parsePeerAddress(listen = "127.0.0.1", advertise?: string): (source?: string) => PeerAddress {
  const { host, port } = parseAddress(listen, "--listen");
  const given = advertise === undefined ? undefined : parseAddress(advertise, "--advertise");
  const isAnyIPv6 = isIPv6(host) && /^[0:]+$/.test(host);
  return (source = "") => {
    // 0.0.0.0 takes only IPv4, and :: takes both.
    if (given) return { host: host === "0.0.0.0" && isIPv6(given.host) ? "::" : host, port, advertised: given };
    // A host's name often leads to its IPv4 address alone, or to none.
    const isReachable = isAnyIPv6 && isIPv6(source) && !/^(::|fe80:)/i.test(source);
    const own = isReachable ? source : isAnyIPv6 || host === "0.0.0.0" ? hostname() : host;
    return { host, port, advertised: { host: own, port: 0 } };
  };
}
