import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { readHeader } from "../../client/environment/header.js";
import type { Header } from "../../client/environment/header.js";
import { unpackFolder } from "../../client/files/archive.js";
import { RejectedError } from "../../protocol/errors.js";
import type { Blob } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import type { Log } from "../../support/log.js";
import type { Environment } from "../../support/settings.js";
import { pathWithNode } from "../npm.js";
import type { Report } from "../protocol.js";
import type { NodeConfig } from "./config.js";
import { Installs } from "./installs.js";
import type { Install } from "./installs.js";
import { Secrets } from "./secrets.js";

/** How to start the executors of code that has a `runtimeEnv`. */
export interface Launch {
  env: Environment;
  cwd: string | undefined;
  /** Searched for packages ahead of the node's own. */
  installations: string[];
  /** The same without its secrets. */
  hide(text: string): string;
  hideIn(report: Report): Report;
}

/** What is kept for one bundle while jobs use it. */
interface Prepared {
  users: number;
  ready?: Promise<void> | undefined;
  launch?: Launch;
  install?: Install;
  files?: string;
}

function same<Value>(value: Value): Value {
  return value;
}

/** The runtime environments of the code on a node. `folder` is theirs alone, and does not exist yet. */
export class Environments {
  private readonly prepared = new Map<string, Prepared>();
  private readonly installs: Installs;
  private unpacked = 0;
  private isClosed = false;

  constructor(
    private readonly config: NodeConfig,
    private readonly folder: string,
    log: Log,
  ) {
    this.installs = new Installs(folder, config.taskEnv, log);
  }

  /** Called for each job that uses the code, once its bundle is at `path`. A rejection fails the tasks that wait. */
  prepare({ key }: Blob, path: string): Promise<void> {
    const prepared = this.prepared.get(key) ?? { users: 0 };
    this.prepared.set(key, prepared);
    prepared.users++;
    return (prepared.ready ??= this.make(prepared, path));
  }

  /** Undefined for code that has no environment. */
  launchOf(key: string): Launch | undefined {
    return this.prepared.get(key)?.launch;
  }

  /** Once for each `prepare`, even one that has failed or is under way. */
  release(key: string): void {
    const prepared = this.prepared.get(key);
    if (!prepared || --prepared.users > 0) return;
    this.prepared.delete(key);
    if (prepared.install) this.installs.release(prepared.install);
    if (prepared.files) rm(prepared.files, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
  }

  close(): void {
    this.isClosed = true;
    this.installs.close();
  }

  /** It takes all that `release` gives back before its one wait. */
  private async make(prepared: Prepared, path: string): Promise<void> {
    const header = this.isClosed ? undefined : readHeader(path);
    if (!header) return;
    const { env, secrets } = this.readVariables(header);
    const { hide, hideIn } = secrets.length > 0 ? new Secrets(secrets) : { hide: same, hideIn: same };
    if (header.archive.length > 0) {
      env.HEDDLE_FILES = prepared.files = join(this.folder, `files-${++this.unpacked}`);
      unpackFiles(header.archive, prepared.files);
    }
    const installations: string[] = [];
    if (Object.keys(header.packages).length > 0) {
      const { folder, done } = (prepared.install = this.installs.use(header.packages));
      await done.catch((error: unknown) => {
        if (!(error instanceof RejectedError)) throw error;
        const node = show(this.config.profile.name);
        throw new RejectedError(`Node ${node} could not install runtimeEnv.packages. ${hide(error.message)}`);
      });
      installations.push(folder);
      env.PATH = [join(folder, "node_modules", ".bin"), pathWithNode(env)].join(delimiter);
    }
    prepared.launch = { env, cwd: prepared.files, installations, hide, hideIn };
  }

  private readVariables(header: Header): { env: Environment; secrets: string[] } {
    const { taskEnv, profile } = this.config;
    const secrets: string[] = [];
    const read = (name: string, fromNode: string): string => {
      const value = taskEnv[fromNode];
      if (typeof value === "string") return (secrets.push(value), value);
      throw new RejectedError(
        `Node ${show(profile.name)} has no variable ${fromNode} for ${name} in runtimeEnv.env: ` +
          "set it where that node starts. Tasks are never given heddle's own credentials.",
      );
    };
    const added = Object.entries(header.env).map(([name, value]): [string, string] => [
      name,
      typeof value === "string" ? value : read(name, value.fromNode),
    ]);
    const names = Object.keys(header.env).filter((name) => typeof header.env[name] !== "string");
    if (names.length > 0) added.push(["HEDDLE_SECRET_NAMES", names.join()]);
    return { env: { ...taskEnv, ...Object.fromEntries(added) }, secrets };
  }
}

function unpackFiles(gzipped: Buffer, folder: string): void {
  const archive = `${folder}.tar`;
  mkdirSync(folder, { recursive: true });
  try {
    writeFileSync(archive, gunzipSync(gzipped));
    unpackFolder(archive, folder);
  } finally {
    rmSync(archive, { force: true });
  }
}
