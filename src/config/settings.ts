import { resolve } from "node:path";
import { parseText } from "../protocol/checks.js";
import { UsageError } from "../protocol/errors.js";
import { NAME_PATTERN } from "../protocol/ids.js";
import { MIB, parseSize, show } from "../protocol/units.js";
import { parseHostList } from "./redis-url.js";
import { tlsFilesOf, type TlsFiles, usesTls, withTlsFiles } from "./tls-files.js";
import { type NameWithDefault, VARIABLES } from "./variables.js";

export type Environment = Record<string, string | undefined>;

/** Where the services are. Each falls back to its environment variable. */
export interface ServiceOptions {
  /** `HEDDLE_REDIS_URL`. Without it, a program runs on an embedded cluster. */
  redisUrl?: string;
  /** `HEDDLE_AMQP_URL` */
  amqpUrl?: string;
  /** `HEDDLE_S3_ENDPOINT`. Leave it out for AWS itself. */
  s3Endpoint?: string;
  /** `HEDDLE_S3_BUCKET`. It is made if it is missing. */
  s3Bucket?: string;
  /** `AWS_REGION`, or else the profile's */
  s3Region?: string;
  /** `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN` */
  s3Credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  /** `HEDDLE_CLUSTER`. Two clusters share the services and nothing else. */
  cluster?: string;
  /** `HEDDLE_CA_FILE`: a PEM file with private authorities to trust for `rediss://`, `amqps://` and `https://`. */
  caFile?: string;
  /** `HEDDLE_CERT_FILE`: a client certificate, for servers that ask for one. */
  certFile?: string;
  /** `HEDDLE_KEY_FILE`: its key. */
  keyFile?: string;
}

export const SERVICE_OPTIONS = [
  "redisUrl",
  "amqpUrl",
  "s3Endpoint",
  "s3Bucket",
  "s3Region",
  "s3Credentials",
  "cluster",
  "caFile",
  "certFile",
  "keyFile",
] as const satisfies (keyof ServiceOptions)[];

export interface S3Settings {
  endpoint: string | undefined;
  bucket: string;
  /** Undefined leaves it to the profile. */
  region: string | undefined;
  /** Undefined leaves it to the AWS SDK's own chain. */
  credentials: (ServiceOptions["s3Credentials"] & { expiration?: Date }) | undefined;
  tls?: TlsFiles;
}

export interface Settings {
  cluster: string;
  /** This and `amqpUrl` name their TLS files in their queries. */
  redisUrl: string;
  amqpUrl: string | undefined;
  s3: S3Settings;
  /** The largest producer's message that a replica takes. */
  maxMessageSize: number;
  /** Whether a replica takes a Redis that may lose data. */
  isThrowaway: boolean;
}

/** Tasks do not get these. */
export const CREDENTIAL_SETTINGS = [
  "HEDDLE_REDIS_URL",
  "HEDDLE_AMQP_URL",
  "HEDDLE_TOKEN",
  "HEDDLE_CLUSTER_SECRET",
  "HEDDLE_CERT_FILE",
  "HEDDLE_KEY_FILE",
];
export const S3_CREDENTIAL_SETTINGS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/** Like `HEDDLE_AWS_CHAIN`, any of these asks for the SDK's chain, which may call a metadata service. */
const CHAIN_SETTINGS = [
  "AWS_PROFILE",
  "AWS_WEB_IDENTITY_TOKEN_FILE",
  "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
  "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

/** A blank setting counts as unset. */
export function setting(env: Environment, name: string): string | undefined {
  return env[name]?.trim() || undefined;
}

/** A setting through its parser, or the default. */
export function parsedSetting<T>(env: Environment, name: string, parse: (text: string, what: string) => T, or: T): T {
  const text = setting(env, name);
  return text === undefined ? or : parse(text, name);
}

/** The same for a setting whose default is in `VARIABLES`. */
export function settingOrDefault<T>(
  env: Environment,
  name: NameWithDefault,
  parse: (text: string, what: string) => T,
): T {
  return parse(setting(env, name) ?? VARIABLES[name].default, name);
}

function parseSwitch(text: string, what: string): boolean {
  if (/^(0|1|true|false)$/.test(text)) return text === "1" || text === "true";
  throw new UsageError(`${what} must be 1 or 0, not ${show(text)}.`);
}

/** A service's address without its user, password or query. */
export function publicAddress(url: string): string {
  const list = parseHostList(url);
  if (list) return list.address;
  const { protocol, host } = new URL(url);
  return `${protocol}//${host}`;
}

/** 0 is any that is free. */
export function parsePort(text: string, what: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new UsageError(`${what} must be a port from 0 to 65535, not ${show(text)}.`);
}

export function parseName(value: unknown, what: string): string {
  if (typeof value === "string" && NAME_PATTERN.test(value)) return value;
  throw new UsageError(`${what} must be up to 64 letters, digits, "-" and "_", not ${show(value)}.`);
}

function checkUrl<Url extends string | undefined>(url: Url, name: string, example: string): Url {
  if (url === undefined) return url;
  const scheme = example.split(":", 1)[0];
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.host && [`${scheme}:`, `${scheme}s:`].includes(parsed.protocol)) return url;
  // The value is not shown: it may hold a password.
  throw new UsageError(`${name} must be a URL such as ${example}, with any special character in its password escaped.`);
}

function checkRedisUrl(url: string): string {
  return parseHostList(url) ? url : checkUrl(url, "HEDDLE_REDIS_URL", "redis://localhost:6379");
}

/** The paths are absolute, since a program may change its folder. */
function readTlsFiles(env: Environment, options: ServiceOptions): TlsFiles {
  const path = (option: keyof TlsFiles, name: string): string | undefined => {
    const given = options[option] ?? setting(env, name);
    return given === undefined ? undefined : resolve(parseText(given, `The option "${option}"`, 4096));
  };
  return {
    caFile: path("caFile", "HEDDLE_CA_FILE"),
    certFile: path("certFile", "HEDDLE_CERT_FILE"),
    keyFile: path("keyFile", "HEDDLE_KEY_FILE"),
  };
}

function secured(url: string, name: string, files: TlsFiles): string {
  if (usesTls(url) || !Object.values(tlsFilesOf(url)).some(Boolean)) return withTlsFiles(url, files);
  throw new UsageError(`${name} names a certificate but would not use TLS: begin it with rediss or amqps.`);
}

function parseTime(text: string, what: string): Date {
  if (Date.parse(text) > 0) return new Date(text);
  throw new UsageError(`${what} must be a time such as 2030-01-31T12:00:00Z, not ${show(text)}.`);
}

function readS3(env: Environment, options: ServiceOptions, tls: TlsFiles): S3Settings {
  const given = options.s3Endpoint ?? setting(env, "HEDDLE_S3_ENDPOINT");
  const endpoint = checkUrl(given, "HEDDLE_S3_ENDPOINT", "http://localhost:9000");
  const bucket = options.s3Bucket ?? setting(env, "HEDDLE_S3_BUCKET") ?? (endpoint && "heddle");
  if (!bucket)
    throw new UsageError("Large objects need S3: set HEDDLE_S3_ENDPOINT, or HEDDLE_S3_BUCKET for AWS itself.");
  const [accessKeyId, secretAccessKey, sessionToken] = S3_CREDENTIAL_SETTINGS.map((name) => setting(env, name));
  const expiration = parsedSetting<Date | undefined>(env, "AWS_CREDENTIAL_EXPIRATION", parseTime, undefined);
  const credentials =
    options.s3Credentials ??
    (accessKeyId && secretAccessKey
      ? { accessKeyId, secretAccessKey, sessionToken, ...(sessionToken && expiration && { expiration }) }
      : undefined);
  const wantsChain = parsedSetting(env, "HEDDLE_AWS_CHAIN", parseSwitch, false);
  if (!credentials && !wantsChain && !CHAIN_SETTINGS.some((name) => setting(env, name))) {
    throw new UsageError(
      "S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or HEDDLE_AWS_CHAIN=1 for the machine's role.",
    );
  }
  const region = options.s3Region ?? setting(env, "AWS_REGION") ?? setting(env, "AWS_DEFAULT_REGION");
  return { endpoint, bucket, region, credentials, tls };
}

export function hasServices(env: Environment, options: ServiceOptions = {}): boolean {
  return (options.redisUrl ?? setting(env, "HEDDLE_REDIS_URL")) !== undefined;
}

export function readSettings(env: Environment, options: ServiceOptions = {}): Settings {
  const redisUrl = options.redisUrl ?? setting(env, "HEDDLE_REDIS_URL");
  if (redisUrl === undefined) {
    throw new UsageError(
      `HEDDLE_REDIS_URL is not set: set it to your cluster's Redis, or start a cluster with "heddle up".`,
    );
  }
  const amqpUrl = checkUrl(
    options.amqpUrl ?? setting(env, "HEDDLE_AMQP_URL"),
    "HEDDLE_AMQP_URL",
    "amqp://localhost:5672",
  );
  const tls = readTlsFiles(env, options);
  return {
    cluster: parseName(options.cluster ?? settingOrDefault(env, "HEDDLE_CLUSTER", String), "HEDDLE_CLUSTER"),
    redisUrl: secured(checkRedisUrl(redisUrl), "HEDDLE_REDIS_URL", tls),
    amqpUrl: amqpUrl && secured(amqpUrl, "HEDDLE_AMQP_URL", tls),
    s3: readS3(env, options, tls),
    maxMessageSize: Math.min(16 * MIB, settingOrDefault(env, "HEDDLE_MAX_MESSAGE_SIZE", parseSize)),
    isThrowaway: parsedSetting(env, "HEDDLE_THROWAWAY_REDIS", parseSwitch, false),
  };
}
