import { hostname } from "node:os";
import { UsageError } from "../../protocol/errors.js";
import { show } from "../../protocol/units.js";

export interface PeerAddress {
  host: string;
  /** 0 for any that is free. */
  port: number;
  /** How other nodes reach it. Without a port, that is the one that it listens on. */
  advertised: { host: string; port: number };
}

function parseAddress(text: string, what: string): { host: string; port: number } {
  const [, bracketed, plain, port = "0"] =
    /^(?:\[([\da-f:.]+)\]|([\w.-]{1,253}))(?::(\d{1,5}))?$/i.exec(text.trim()) ?? [];
  const host = bracketed ?? plain;
  if (host && !/^\d+$/.test(host) && Number(port) < 65_536) return { host, port: Number(port) };
  throw new UsageError(`${what} must be HOST or HOST:PORT, such as 10.0.0.5:7420 or [::1]:7420, not ${show(text)}.`);
}

export function parsePeerAddress(listen = "127.0.0.1", advertise?: string): PeerAddress {
  const { host, port } = parseAddress(listen, "--listen");
  const own = { host: host === "0.0.0.0" || host === "::" ? hostname() : host, port: 0 };
  return { host, port, advertised: advertise === undefined ? own : parseAddress(advertise, "--advertise") };
}
