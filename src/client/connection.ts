// The one connection of a program: `connect`, `disconnect` and `main`.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { checkKeys, expect, parseFlag, parseText } from "../protocol/checks.js";
import { UsageError } from "../protocol/errors.js";
import { DEFAULT_PARTITION } from "../protocol/ids.js";
import { reviveError } from "../protocol/thrown.js";
import { isAmount, parseDuration } from "../protocol/units.js";
import type { Link } from "../support/link.js";
import { parsedSetting, parseName, SERVICE_OPTIONS, setting } from "../support/settings.js";
import type { ServiceOptions } from "../support/settings.js";
import { misplaced, runningTask, thisProcess } from "./context.js";
import type { Driver, DriverOptions } from "./driver.js";
import { parseRuntimeEnv } from "./environment/options.js";
import type { RuntimeEnv } from "./environment/options.js";
import { JOB_OPTIONS, parseProfile } from "./profile.js";
import type { JobOptions } from "./profile.js";
import { printError } from "./report.js";
import { prepareShipment } from "./shipper.js";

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
  ...SERVICE_OPTIONS,
];
const EXIT_CODES = { SIGINT: 130, SIGTERM: 143 };

let connection: Promise<Driver> | undefined;

export function connectTimeout(): number {
  return parsedSetting(process.env, "HEDDLE_CONNECT_TIMEOUT", parseDuration, 30_000);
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
  const modules = options.code === undefined ? undefined : [options.code].flat();
  expect(options.code, modules?.length !== 0, of("code"), "one module or more");
  const pathOf = (module: string | URL): string =>
    String(module).startsWith("file:") ? fileURLToPath(module) : resolve(parseText(module, of("code"), 4096));
  return {
    profile: parseProfile(options, call),
    token: tokenUnless(options.user),
    code: modules?.map(pathOf),
    connectTimeout: connectTimeout(),
  };
}

async function start(options: ConnectOptions, call: string, openLink: OpenLink): Promise<Driver> {
  const parsed = parseOptions(options, call);
  const partition = parseName(options.partition ?? DEFAULT_PARTITION, `The option "partition" of ${call}`);
  if (options.runtimeEnv !== undefined) {
    const wanted = parseRuntimeEnv(options.runtimeEnv);
    parsed.environment = (await import("./environment/pack.js")).packEnv(wanted);
  }
  // This await also lets the calling module declare the tasks that stand below its `main`.
  const { Driver } = await import("./driver.js");
  const shipment = prepareShipment(parsed);
  const driver = await Driver.connect(await openLink({ ...options, partition }), parsed, shipment);
  thisProcess.driverScope = driver.scope;
  return driver;
}

export function openConnection(options: ConnectOptions, call: string, openLink: OpenLink): Promise<Driver> {
  if (thisProcess.isExecutor) {
    throw runningTask.getStore()
      ? new UsageError(`A task is connected already, so it cannot call ${call}.`)
      : misplaced(call);
  }
  if (connection) throw new UsageError(`This program is connected already: call ${call} once, or disconnect() first.`);
  const opening = start(options, call, openLink);
  opening.catch(() => connection === opening && (connection = undefined));
  return (connection = opening);
}

export async function closeConnection(): Promise<void> {
  const closing = connection;
  connection = undefined;
  await (await closing?.catch(() => undefined))?.close();
}

/** Runs a program, and gives its exit code. */
async function run(fn: () => unknown, options: ConnectOptions, openLink: OpenLink): Promise<number> {
  expect(fn, typeof fn === "function", "The first argument of main()", "a function");
  const opening = openConnection(options, "main()", openLink);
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
    interrupted = closeConnection().then(exit, exit);
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  const code = await run(fn, options, openLink).catch((error: unknown) => {
    if (!interrupted) printError(error);
    process.on("unhandledRejection", () => {});
    return 1;
  });
  await (interrupted ?? closeConnection());
  process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  if (code !== 0) process.exit(code);
}
