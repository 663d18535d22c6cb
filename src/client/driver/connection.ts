// The one connection of a program: `connect`, `disconnect` and `main`.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { checkKeys, expect, parseFlag, parseText } from "../../protocol/checks.js";
import { messageOf, safely, UsageError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { reviveError } from "../../protocol/values/thrown.js";
import { clip, isAmount, parseDuration } from "../../protocol/units.js";
import type { Link } from "../../link/link.js";
import { settingOrDefault, parseName, SERVICE_OPTIONS, type ServiceOptions, setting } from "../../config/settings.js";
import { checkPlatform } from "../../support/platform.js";
import { misplaced, runningTask, thisProcess } from "../context.js";
import type { Driver, DriverOptions } from "./driver.js";
import { parseRuntimeEnv, type RuntimeEnv } from "../code/runtime-env.js";
import { JOB_OPTIONS, type JobOptions, parseProfile } from "./profile.js";
import { type OpenDriver, RejoiningConnection } from "./rejoin.js";
import { printError } from "../report.js";
import { maskText } from "../../protocol/values/preview.js";

const TRANSPORTS = ["bullmq", "amqp", "direct"] as const;
export type Transport = (typeof TRANSPORTS)[number];

/** The options of `main` and `connect`. */
export interface ConnectOptions extends JobOptions, ServiceOptions {
  /** Default `"default"`. */
  partition?: string;
  /** How calls reach the scheduler: through `"bullmq"` (the default) or `"amqp"`, or `"direct"` to its inbox. */
  transport?: Transport;
  /** The modules to ship instead of those that were seen to declare tasks, for an app that is already bundled. */
  code?: string | URL | readonly (string | URL)[];
  /** Variables, npm packages and files for the executors of all that this program calls. */
  runtimeEnv?: RuntimeEnv;
  /** True runs on an embedded cluster whatever the settings say. */
  embedded?: boolean;
  /** The CPUs of an embedded cluster. Default: `HEDDLE_CPUS`, or all. */
  cpus?: number;
  /** The folder in which an embedded cluster keeps what outlasts its program; false keeps nothing. Default: `HEDDLE_PERSIST`, or `.heddle`. */
  persist?: string | false;
}

/** Connects to the services, or starts an embedded cluster. */
export type OpenLink = (options: ConnectOptions & { partition: string }) => Promise<Link>;

const OPTIONS = [
  ...JOB_OPTIONS,
  "partition",
  "transport",
  "code",
  "runtimeEnv",
  "embedded",
  "cpus",
  "persist",
  ...SERVICE_OPTIONS,
];
const EXIT_CODES = { SIGINT: 130, SIGTERM: 143 };

type Connection = Driver | RejoiningConnection;

let connection: Promise<Connection> | undefined;
/** Set while a test cluster is the connection, which the code under test then neither opens nor closes. */
let isPinned = false;

export function connectTimeout(): number {
  return settingOrDefault(process.env, "HEDDLE_CONNECT_TIMEOUT", parseDuration);
}

/** A job that names no user belongs to that of `HEDDLE_TOKEN`. */
export function tokenUnless(user: string | undefined): string | undefined {
  return user === undefined ? setting(process.env, "HEDDLE_TOKEN") : undefined;
}

function parseOptions(options: ConnectOptions, call: string): DriverOptions {
  checkKeys(options, OPTIONS, call);
  const of = (option: string): string => `The option "${option}" of ${call}`;
  const { transport = "bullmq", cpus = 1 } = options;
  expect(transport, TRANSPORTS.includes(transport), of("transport"), `one of ${TRANSPORTS.join(", ")}`);
  expect(cpus, isAmount(cpus) && cpus > 0, of("cpus"), "a number above 0");
  parseFlag(options.embedded ?? false, of("embedded"));
  if (options.persist !== undefined && options.persist !== false)
    parseText(options.persist, `${of("persist")}, unless it is false,`, 4096);
  const modules = options.code === undefined ? undefined : [options.code].flat();
  expect(options.code, modules?.length !== 0, of("code"), "one module or more");
  const pathOf = (module: string | URL): string =>
    String(module).startsWith("file:") ? fileURLToPath(module) : resolve(parseText(module, of("code"), 4096));
  return {
    profile: { ...parseProfile(options, call), ...thisProcess.observer?.terms },
    token: tokenUnless(options.user),
    code: modules?.map(pathOf),
    environment: options.runtimeEnv === undefined ? undefined : parseRuntimeEnv(options.runtimeEnv),
    connectTimeout: connectTimeout(),
  };
}

/** Gives a function that opens a driver with these options. */
function opener(options: ConnectOptions, call: string, openLink: OpenLink): OpenDriver {
  const parsed = parseOptions(options, call);
  const partition = parseName(options.partition ?? DEFAULT_PARTITION, `The option "partition" of ${call}`);
  const linkOptions = { ...options, partition };
  return async (rejoining) => {
    // This await also lets the calling module declare the tasks that stand below its `main`.
    const { Driver } = await import("./driver.js");
    return Driver.connect(await openLink(linkOptions), { ...parsed, ...rejoining });
  };
}

function claim<Opened extends Connection>(call: string, start: () => Promise<Opened>): Promise<Opened> {
  if (thisProcess.isExecutor) {
    throw runningTask.getStore()
      ? new UsageError(`A task is connected already, so it cannot call ${call}.`)
      : misplaced(call);
  }
  checkPlatform();
  if (connection) throw new UsageError(`This program is connected already: call ${call} once, or disconnect() first.`);
  const opening = start();
  opening.catch(() => connection === opening && (connection = undefined));
  return (connection = opening);
}

export async function openConnection(options: ConnectOptions, openLink: OpenLink): Promise<void> {
  if (isPinned) return;
  await claim("connect()", async () => {
    const open = opener(options, "connect()", openLink);
    return new RejoiningConnection(await open(), open);
  });
}

/** Gives what closes it. */
export async function pinConnection(call: string, openLink: OpenLink): Promise<() => Promise<void>> {
  const opening = claim(call, () => opener({}, call, openLink)());
  thisProcess.driverScope = (await opening).scope;
  isPinned = true;
  return async () => {
    if (connection !== opening) return;
    isPinned = false;
    await closeConnection();
    thisProcess.driverScope = undefined;
  };
}

export async function closeConnection(cause?: string): Promise<void> {
  if (isPinned) return;
  const closing = connection;
  connection = undefined;
  await (await closing?.catch(() => undefined))?.close(cause);
}

/** Runs a program, and gives its exit code. */
async function run(fn: () => unknown, options: ConnectOptions, openLink: OpenLink): Promise<number> {
  expect(fn, typeof fn === "function", "The first argument of main()", "a function");
  // Its program is one job, and ends with it.
  const opening = claim("main()", async () => {
    const driver = await opener(options, "main()", openLink)();
    thisProcess.driverScope = driver.scope;
    return driver;
  });
  const driver = await opening;
  await fn();
  if (connection !== opening) return 0;
  const { count, errors } = await driver.finish();
  if (count === 0) return 0;
  console.error(
    `heddle: ${count} ${count === 1 ? "failure" : "failures"} went unobserved. Call get() on a ref to handle its error.`,
  );
  for (const error of errors) printError(reviveError(error));
  return 1;
}

export async function runMain(fn: () => unknown, options: ConnectOptions, openLink: OpenLink): Promise<void> {
  if (thisProcess.isExecutor) return;
  let interrupted: Promise<never> | undefined;
  const interrupt = (signal: keyof typeof EXIT_CODES): void => {
    const exit = (): never => process.exit(EXIT_CODES[signal]);
    // A second signal does not wait, nor does one that comes before there is a job.
    if (interrupted || !thisProcess.driverScope) exit();
    // The program's own waits now reject, and it may not expect that.
    process.on("unhandledRejection", () => {});
    interrupted = closeConnection(`Its program was stopped with ${signal}.`).then(exit, exit);
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  let cause: string | undefined;
  const code = await run(fn, options, openLink).catch((error: unknown) => {
    if (!interrupted) printError(error);
    cause = clip(`Its program threw: ${maskText(safely(() => messageOf(error)) ?? "")}`, 1000);
    process.on("unhandledRejection", () => {});
    return 1;
  });
  await (interrupted ?? closeConnection(cause));
  process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  if (code !== 0) process.exit(code);
}
