import { contentsOf, type Contents } from "../../client/code/contents.js";
import { type ParsedEnv, parseRuntimeEnv } from "../../client/code/runtime-env.js";
import { buildVersion, deployVersion, removeDeployment, rollBack } from "../../cluster/admin/deployments.js";
import type { DeployOptions } from "../../cluster/admin/deployments.js";
import { hasServices, readSettings } from "../../config/settings.js";
import { expect } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import { shortVersion } from "../../protocol/format.js";
import { parseFilePrefix } from "../../protocol/producers/allowed-files.js";
import { formatSize, show } from "../../protocol/units.js";
import { printable } from "../../support/printable.js";
import { printOutcome } from "../output.js";
import { formatTable } from "../table.js";

interface DeployFlags extends DeployOptions {
  env?: string[];
  envFromNode?: string[];
  package?: string[];
  file?: string[];
  allowFile?: string[];
  dryRun?: boolean;
  rollback?: string | true;
  remove?: boolean;
  json?: boolean;
}

function split(pair: string): [name: string, value: string | undefined] {
  const at = pair.indexOf("=");
  return at < 0 ? [pair, undefined] : [pair.slice(0, at), pair.slice(at + 1)];
}

function parseEnvironmentFlags(flags: DeployFlags): ParsedEnv {
  const plain = (flags.env ?? []).map((pair) => split(expect(pair, pair.includes("="), "--env", "NAME=VALUE")));
  const secret = (flags.envFromNode ?? []).map(split).map(([name, fromNode = name]) => [name, { fromNode }] as const);
  return parseRuntimeEnv({
    env: Object.fromEntries<unknown>([...plain, ...secret]),
    packages: flags.package,
    files: flags.file,
  });
}

function parseFilePrefixes(given: string[] = []): string[] {
  const settings = given.length > 0 && hasServices(process.env) ? readSettings(process.env) : undefined;
  const own = settings && `s3://${settings.s3.bucket}/${settings.cluster}/`;
  return given.map((prefix) => parseFilePrefix(prefix, "--allow-file", own));
}

function describeContents({ files, packages, archives, withheld }: Contents): string {
  const rows = [
    ...files.map((file) => [file.path, formatSize(file.size), `for ${file.for}`]),
    ...packages.map(({ path, size, version = "" }) => [`${path}/`, formatSize(size), `package ${version}`]),
    ...archives.map((url) => [url, "", "for runtimeEnv.files"]),
  ];
  const left = withheld.length > 0 ? ["", "Left out unless --file names them:", ...withheld.map(printable)] : [];
  return [formatTable(["PATH", "SIZE", "WHY"], rows), ...left].join("\n");
}

async function ship(file: string, flags: DeployFlags): Promise<[data: object, text: string]> {
  const { name, dryRun = false } = flags;
  const [environment, filePrefixes] = [parseEnvironmentFlags(flags), parseFilePrefixes(flags.allowFile)];
  const { version, tasks } = await buildVersion(file, environment);
  if (!dryRun) await deployVersion({ version, tasks }, flags, filePrefixes);
  const names = tasks.map(([task]) => task);
  const size = formatSize(version.trace.selection.size);
  const what = printable(`${name}, version ${shortVersion(version.hash)} (${size}): ${names.join(", ")}`);
  const data = { name, version: version.hash, tasks: names, deployed: !dryRun };
  if (!dryRun) return [data, `Deployed ${what}`];
  const contents = contentsOf(version);
  return [{ ...data, ...contents }, `Would deploy ${what}\n\n${describeContents(contents)}`];
}

async function change({ name, rollback }: DeployFlags): Promise<[data: object, text: string]> {
  if (typeof rollback === "string" && !/^[0-9a-f]{6,64}$/.test(rollback))
    throw new UsageError(`--rollback takes a version as "heddle list deployments" shows it, not ${show(rollback)}.`);
  if (!rollback) return (await removeDeployment(name), [{ name, removed: true }, `Removed ${name}`]);
  const version = await rollBack(name, rollback === true ? null : rollback);
  return [{ name, version }, `Rolled ${name} back to version ${shortVersion(version)}`];
}

export async function deploy(file: string | undefined, flags: DeployFlags): Promise<void> {
  if ([file, flags.rollback, flags.remove].filter(Boolean).length !== 1) {
    throw new UsageError("Give one of a file, --rollback and --remove.");
  }
  if (!file && (flags.dryRun || flags.queue || flags.partition || flags.allowFile)) {
    throw new UsageError("--dry-run, --queue, --partition and --allow-file go with a file: leave them out.");
  }
  if (!file && (flags.env || flags.envFromNode || flags.package || flags.file)) {
    throw new UsageError("A version keeps its environment: leave out --env, --env-from-node, --package and --file.");
  }
  const [data, text] = await (file ? ship(file, flags) : change(flags));
  printOutcome(flags.json, data, () => text);
}
