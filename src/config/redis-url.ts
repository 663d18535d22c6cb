// The addresses of a Redis that Sentinels watch, and of a Redis Cluster. They have several hosts, which `URL` cannot read.
import { UsageError } from "../protocol/errors.js";
import { TLS_PARAMETERS } from "./tls-files.js";

export interface HostAndPort {
  host: string;
  port: number;
}

interface Login {
  username: string | undefined;
  password: string | undefined;
}

interface ClusterUrl {
  /** Without the login and the query. */
  address: string;
  hosts: HostAndPort[];
  login: Login;
}

interface SentinelUrl extends ClusterUrl {
  /** What the Sentinels call the master. */
  name: string;
  db: number;
  sentinelLogin: Login;
}

const FORMS = {
  Sentinel: {
    example: "redis+sentinel://:password@host1:26379,host2:26379/NAME",
    path: /^\/[\w.-]+(\/\d+)?$/,
    ending: "the master's name",
    port: 26379,
    parameters: ["sentinelUsername", "sentinelPassword", ...TLS_PARAMETERS],
  },
  node: {
    example: "redis+cluster://:password@host1:6379,host2:6379",
    path: /^\/?$/,
    ending: "its last host, since a Redis Cluster has one database",
    port: 6379,
    parameters: TLS_PARAMETERS,
  },
};
type Kind = keyof typeof FORMS;

const PARTS = /^([\w+]+):\/\/(?:([^/?#]*)@)?([^/?#@]+)(\/[^?#]*)?(?:\?([^#]*))?$/;
const HOST = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i;

export function isSentinelUrl(url: string): boolean {
  return /^rediss?\+sentinel:/.test(url);
}

export function isClusterUrl(url: string): boolean {
  return /^rediss?\+cluster:/.test(url);
}

/** Nothing of the value is shown: it may hold a password. */
function malformed(kind: Kind, remedy: string): UsageError {
  return new UsageError(`HEDDLE_REDIS_URL must be a URL such as ${FORMS[kind].example}: ${remedy}.`);
}

function parseHost(kind: Kind, text: string): HostAndPort {
  const [, name, ipv6, digits = FORMS[kind].port] = HOST.exec(text) ?? [];
  const [host, port] = [name ?? ipv6, Number(digits)];
  if (host && port > 0 && port < 65_536) return { host, port };
  throw malformed(kind, `give each ${kind} as host:port, with commas between them`);
}

function parseLogin(kind: Kind, text: string): Login {
  const [username = "", ...password] = text.split(":");
  try {
    return {
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password.join(":")) || undefined,
    };
  } catch {
    throw malformed(kind, 'write a "%" in its password as "%25"');
  }
}

function parse(kind: Kind, url: string): [ClusterUrl, path: string, URLSearchParams] {
  const form = FORMS[kind];
  const [, scheme, userinfo = "", hosts, path = "", query] = PARTS.exec(url) ?? [];
  if (!hosts || !form.path.test(path))
    throw malformed(kind, `end it with ${form.ending}, and escape special characters in its password`);
  const parameters = new URLSearchParams(query);
  if ([...parameters.keys()].some((key) => !form.parameters.includes(key)))
    throw malformed(kind, `its query takes only ${form.parameters.join(", ")}`);
  const login = parseLogin(kind, userinfo);
  const address = `${scheme}://${hosts}`;
  return [{ address, hosts: hosts.split(",").map((host) => parseHost(kind, host)), login }, path, parameters];
}

export function parseClusterUrl(url: string): ClusterUrl {
  return parse("node", url)[0];
}

export function parseSentinelUrl(url: string): SentinelUrl {
  const [{ address, hosts, login }, path, parameters] = parse("Sentinel", url);
  const [, name = "", db = 0] = path.split("/");
  const [username, password] = [parameters.get("sentinelUsername"), parameters.get("sentinelPassword")];
  if (username !== null && password === null)
    throw malformed("Sentinel", "give a sentinelPassword with its sentinelUsername");
  const sentinelLogin =
    password === null ? login : { username: username || undefined, password: password || undefined };
  return { address: `${address}/${name}`, hosts, name, db: Number(db), login, sentinelLogin };
}

/** Undefined for the URL of one server. */
export function parseHostList(url: string): ClusterUrl | undefined {
  return isSentinelUrl(url) ? parseSentinelUrl(url) : isClusterUrl(url) ? parseClusterUrl(url) : undefined;
}
