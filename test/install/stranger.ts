// Somebody who is not root, has an empty home folder with a space in its path, and has never seen the checkout.
import { execFileSync } from "node:child_process";
import { chownSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { condaCommand } from "../../src/cluster/services/conda.js";
import { start } from "../support/processes.js";

const NOBODY = 65534;
const IS_ROOT = process.getuid() === 0;

export class Stranger {
  /** Conda's programs do not run from a path with a space, so caches are beside the home folder. */
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "heddle-stranger-")));
  readonly home = join(this.root, "my files");
  private readonly env = {
    // What npm tells the scripts of this checkout is not for another project.
    ...Object.fromEntries(Object.keys(process.env).flatMap((name) => (/^npm_/.test(name) ? [[name, undefined]] : []))),
    PATH: process.env.PATH.split(":")
      .filter((folder) => !folder.includes("node_modules") && !(IS_ROOT && folder.startsWith("/root")))
      .join(":"),
    HOME: this.home,
    // What tsx and Node cache there goes when the stranger leaves.
    TMPDIR: this.root,
    XDG_CACHE_HOME: join(this.root, "cache"),
    MAMBA_ROOT_PREFIX: join(this.root, "mamba"),
    npm_config_registry: execFileSync("npm", ["config", "get", "registry"], { encoding: "utf8" }).trim(),
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
    NODE_ENV: undefined,
    HEDDLE_CPUS: "1",
    HEDDLE_CONTAINERS: "off",
  };

  constructor() {
    mkdirSync(this.home);
    if (IS_ROOT) for (const folder of [this.root, this.home]) chownSync(folder, NOBODY, NOBODY);
  }

  /** Makes what this process has written theirs. */
  give(path) {
    if (IS_ROOT) execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, path]);
    return path;
  }

  /** `node` is the path of the Node.js that comes first on PATH. */
  start([file, ...args], { cwd = this.home, node = process.execPath, env = {} } = {}) {
    const all = { ...this.env, PATH: `${dirname(node)}:${this.env.PATH}`, ...env };
    return start(file, args, { cwd, env: all, ...(IS_ROOT && { uid: NOBODY, gid: NOBODY }) });
  }

  /** Runs a command that must succeed, and gives what it printed. */
  async run(argv, options = {}) {
    const { code, stdout, stderr } = await this.start(argv, options).ended;
    expect(code, `${argv.join(" ")}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  }

  /** Installs a package from conda-forge, and gives the folder of its programs. */
  async install(spec) {
    const prefix = join(this.root, spec.replace(/\W/g, ""));
    const { file, args } = condaCommand(prefix, [spec], this.env) ?? expect.unreachable("Put micromamba on PATH.");
    await this.run([file, ...args]);
    return join(prefix, "bin");
  }

  async installNode(spec) {
    return join(await this.install(spec), "node");
  }

  /** It listens only on a socket in the stranger's folder. */
  async startPostgres() {
    const [bin, data] = [await this.install("postgresql"), join(this.root, "database")];
    await this.run([join(bin, "initdb"), "--username=app", "--auth=trust", "--no-sync", data]);
    const server = this.start([join(bin, "postgres"), "-D", data, "-h", "", "-k", this.root]);
    await server.printed("ready to accept connections");
    return { url: `postgres://app@/postgres?host=${this.root}`, stop: () => server.kill("SIGINT") };
  }

  leave() {
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}
