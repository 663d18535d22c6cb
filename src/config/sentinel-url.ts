// The address of a Redis that Sentinels watch. It has several hosts, which `URL` cannot read.
import { UsageError } from "../protocol/errors.js";

export interface HostAndPort {
  host: string;
  port: number;
}

interface Login {
  username: string | undefined;
  password: string | undefined;
}

interface SentinelUrl {
  /** Without the login and the query. */
  address: string;
  sentinels: HostAndPort[];
  /** What the Sentinels call the master. */
  name: string;
  db: number;
  login: Login;
  sentinelLogin: Login;
}

const SENTINEL_PORT = 26379;
const FORM = /^(rediss?\+sentinel):\/\/(?:([^/?#]*)@)?([^/?#@]+)\/([\w.-]+)(?:\/(\d+))?(?:\?([^#]*))?$/;
const HOST = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i;
const PARAMETERS = ["sentinelUsername", "sentinelPassword", "cacertfile", "certfile", "keyfile"];

export function isSentinelUrl(url: string): boolean {
  return /^rediss?\+sentinel:/.test(url);
}

/** Nothing of the value is shown: it may hold a password. */
function malformed(remedy: string): UsageError {
  return new UsageError(
    `HEDDLE_REDIS_URL must be a URL such as redis+sentinel://:password@host1:26379,host2:26379/NAME: ${remedy}.`,
  );
}

function parseHost(text: string): HostAndPort {
  const [, name, ipv6, digits = SENTINEL_PORT] = HOST.exec(text) ?? [];
  const [host, port] = [name ?? ipv6, Number(digits)];
  if (host && port > 0 && port < 65_536) return { host, port };
  throw malformed("give each Sentinel as host:port, with commas between them");
}

function parseLogin(text: string): Login {
  const [username = "", ...password] = text.split(":");
  try {
    return {
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password.join(":")) || undefined,
    };
  } catch {
    throw malformed('write a "%" in its password as "%25"');
  }
}

export function parseSentinelUrl(url: string): SentinelUrl {
  const [, scheme, userinfo = "", hosts, name, db = 0, query] = FORM.exec(url) ?? [];
  if (!hosts || !name) throw malformed("end it with the master's name, and escape special characters in its password");
  const parameters = new URLSearchParams(query);
  if ([...parameters.keys()].some((key) => !PARAMETERS.includes(key)))
    throw malformed(`its query takes only ${PARAMETERS.join(", ")}`);
  const login = parseLogin(userinfo);
  const [username, password] = [parameters.get("sentinelUsername"), parameters.get("sentinelPassword")];
  if (username !== null && password === null) throw malformed("give a sentinelPassword with its sentinelUsername");
  return {
    address: `${scheme}://${hosts}/${name}`,
    sentinels: hosts.split(",").map(parseHost),
    name,
    db: Number(db),
    login,
    sentinelLogin: password === null ? login : { username: username || undefined, password: password || undefined },
  };
}
