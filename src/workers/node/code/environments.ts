import { mkdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Layout, Manifest, NativePackage } from "../../../client/code/manifest.js";
import { extractArchive } from "../../../client/files/archive.js";
import { RejectedError, safely } from "../../../protocol/errors.js";
import type { Millis } from "../../../protocol/ids.js";
import type { Blob } from "../../../protocol/messages.js";
import { formatDuration, parseDuration, show } from "../../../protocol/units.js";
import type { Log } from "../../../support/log.js";
import { type Dependencies, installPackages, installTimeout, pathWithNode } from "../../../support/npm.js";
import { type Environment, settingOrDefault } from "../../../config/settings.js";
import type { CodeSetup } from "../../protocol.js";
import { Secrets } from "../../secrets.js";
import type { Cache } from "../objects/cache.js";
import type { NodeConfig } from "../config.js";
import { KeptFolders, removeLater } from "./kept-folders.js";
import { followMove } from "./moved.js";
import { findOwnCopy, unfitPackages } from "./native.js";
import { isStoredBundle, openStoredBundle } from "./stored-bundle.js";
import { codeSetupOf, completeTree, linkFiles, placeIn, placeLink, stampOfTree } from "./tree.js";
import { readVariables } from "./variables.js";

/** For this long a failed install answers for its packages, so that a job's many tasks do not each run npm. */
const FAILURE_MEMORY: Millis = 15_000;

/** How to start the executors of a version. */
export interface Launch {
  code: CodeSetup;
  /** Undefined if they need nothing but the node's own, and so can be started ahead of need. */
  env: Environment | undefined;
  cwd: string | undefined;
  secrets: Pick<Secrets, "hide" | "hideIn" | "isInValueOf"> | undefined;
}

/** What is kept for one version while jobs use it. */
interface Prepared {
  readonly tree: string;
  /** They give back the kept folders that it uses. */
  readonly releases: (() => void)[];
  users: number;
  ready?: Promise<void> | undefined;
  launch?: Launch;
  stamp?: string | undefined;
}

/** The versions of code on a node, with their files, packages and variables. `folder` is theirs alone. */
export class Environments {
  private readonly prepared = new Map<string, Prepared>();
  private readonly installs: KeptFolders;
  private readonly layers: KeptFolders;
  private readonly installTimeout: Millis;
  private trees = 0;
  private isClosed = false;

  constructor(
    private readonly config: NodeConfig,
    private readonly folder: string,
    private readonly cache: Cache,
    private readonly log: Log,
  ) {
    const keep = settingOrDefault(config.taskEnv, "HEDDLE_PACKAGES_KEEP", parseDuration);
    this.installs = new KeptFolders(join(folder, "packages"), keep, FAILURE_MEMORY);
    this.layers = new KeptFolders(join(folder, "layer"), keep, 0);
    this.installTimeout = installTimeout(config.taskEnv);
  }

  /** Called for each job that uses the code, once its blob is in the cache. A rejection fails the tasks that wait. */
  prepare({ key }: Blob): Promise<void> {
    const prepared = this.prepared.get(key) ?? {
      tree: join(this.folder, `tree-${++this.trees}`),
      releases: [],
      users: 0,
    };
    this.prepared.set(key, prepared);
    prepared.users++;
    return (prepared.ready ??= this.make(prepared, key));
  }

  /** Only once `prepare` has resolved. */
  launchOf(key: string): Launch {
    return this.prepared.get(key)?.launch as Launch;
  }

  /** Whether its files are still as they were shipped. */
  isUntouched(key: string): boolean {
    const { stamp, tree = "" } = this.prepared.get(key) ?? {};
    return stamp !== undefined && stamp === safely(() => stampOfTree(tree));
  }

  /** Once for each `prepare`, even one that has failed or is under way. */
  release(key: string): void {
    const prepared = this.prepared.get(key);
    if (!prepared || --prepared.users > 0) return;
    this.prepared.delete(key);
    const remove = (): void => {
      for (const release of prepared.releases) release();
      removeLater(prepared.tree);
    };
    prepared.ready?.then(remove, remove);
  }

  close(): void {
    this.isClosed = true;
    this.installs.close();
    this.layers.close();
  }

  private async make(prepared: Prepared, key: string): Promise<void> {
    const { config } = this;
    const { tree } = prepared;
    const path = this.cache.pathOf(key);
    const bundle = isStoredBundle(key) ? path : undefined;
    const manifest = bundle
      ? await openStoredBundle(bundle, tree)
      : followMove(JSON.parse(readFileSync(path, "utf8")) as Manifest);
    const { added, secrets: values } = readVariables(manifest.env, config);
    const secrets = values.length > 0 ? new Secrets(values) : undefined;
    const names = Object.keys(manifest.packages);
    const install = (dependencies: Dependencies, what: string): Promise<string> =>
      this.install(prepared, dependencies).catch((error: unknown) => {
        if (!(error instanceof RejectedError)) throw error;
        const words = secrets?.hide(error.message) ?? error.message;
        throw new RejectedError(`Node ${show(config.profile.name)} could not install ${what}. ${words}`);
      });
    const listed = names.length > 0 ? { names, folder: await install(manifest, "runtimeEnv.packages") } : undefined;
    if (manifest.layout) {
      const copies = new Map<string, string>();
      for (const native of unfitPackages(manifest.layout))
        copies.set(placeIn(tree, native.path), await this.findCopy(native, manifest.layout, install));
      await this.buildTree(prepared, manifest, manifest.layout, listed, copies);
    }
    const cwd = manifest.cwd === undefined ? undefined : placeIn(tree, manifest.cwd);
    if (cwd) added.HEDDLE_FILES = cwd;
    const env = { ...config.taskEnv, ...added };
    if (listed) env.PATH = [join(listed.folder, "node_modules", ".bin"), pathWithNode(env)].join(delimiter);
    const code = { ...codeSetupOf(manifest, tree, { listed, installations: config.installations }), bundle };
    prepared.stamp = safely(() => stampOfTree(tree));
    prepared.launch = { code, env: listed || Object.keys(added).length > 0 ? env : undefined, cwd, secrets };
  }

  /** `copies` has the folders that take the place of shipped packages. */
  private async buildTree(
    prepared: Prepared,
    { layers, cwd = "" }: Manifest,
    layout: Layout,
    listed: CodeSetup["loader"]["listed"],
    copies: Map<string, string>,
  ): Promise<void> {
    const { tree } = prepared;
    for (const [kind, blob] of layers) {
      if (kind === "own") await this.unpack(blob, tree);
      if (kind !== "packages") continue;
      const unpacked = await this.use(prepared, this.layers, blob.key, async (path) => {
        await this.unpack(blob, path);
        this.cache.drop([blob.key]);
      });
      await linkFiles(unpacked, tree, new Set(copies.keys()));
    }
    completeTree(tree, layout, listed);
    for (const [path, copy] of copies) placeLink(path, copy);
    for (const [kind, blob] of layers) if (kind === "archive") await this.unpack(blob, placeIn(tree, cwd));
  }

  /** The archive stays in the cache for the next job, as long as there is room. */
  private async unpack(blob: Blob, folder: string): Promise<void> {
    const pin = this.cache.pin([{ id: null, blob }], true);
    try {
      await pin.ready;
      this.assertOpen();
      mkdirSync(folder, { recursive: true });
      await extractArchive(this.cache.pathOf(blob.key), folder);
    } finally {
      this.cache.unpin(pin);
    }
  }

  /** A copy of a native package that runs here. */
  private async findCopy(
    native: NativePackage,
    layout: Layout,
    install: (dependencies: Dependencies, what: string) => Promise<string>,
  ): Promise<string> {
    const { name, version, isPublished } = native;
    const own = findOwnCopy(native, this.config.installations);
    if (own) return own;
    const what = `${name}@${version}, which was shipped for another platform or Node.js (${layout.native?.platform})`;
    if (isPublished) return join(await install({ packages: { [name]: version } }, what), "node_modules", name);
    throw new RejectedError(
      `Node ${show(this.config.profile.name)} cannot run ${what}, and that is from no registry: ` +
        "give its address in runtimeEnv.packages, or install it where that node runs.",
    );
  }

  private install(prepared: Prepared, { packages, lock }: Dependencies): Promise<string> {
    const { config, log, installTimeout: timeout } = this;
    const names = Object.keys(packages).join(", ");
    return this.use(prepared, this.installs, JSON.stringify([packages, lock]), async (path, signal) => {
      const began = performance.now();
      await installPackages(path, { packages, lock }, { env: config.taskEnv, timeout, signal }).catch(
        (error: unknown) => {
          // npm's words may have a secret, which only the code that asked can hide.
          if (!signal.aborted) log.warn(`Could not install ${names}. The tasks that need it fail with the reason.`);
          throw error;
        },
      );
      log.info(`Installed ${names} in ${formatDuration(performance.now() - began)}.`);
    });
  }

  private async use(
    prepared: Prepared,
    folders: KeptFolders,
    key: string,
    fill: (path: string, signal: AbortSignal) => Promise<void>,
  ): Promise<string> {
    this.assertOpen();
    const folder = folders.use(key, fill);
    prepared.releases.push(() => folders.release(folder));
    await folder.done;
    return folder.path;
  }

  private assertOpen(): void {
    if (this.isClosed) throw new Error("The node is stopping.");
  }
}
