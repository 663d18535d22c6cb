// What a node is told of a version of the code. It is stored as JSON, and deployments keep it across releases.
import type { KnownModule } from "../../loader/settings.js";
import type { Reaches } from "../../protocol/cache.js";
import type { Blob } from "../../protocol/messages.js";
import type { PackageLock } from "../../support/npm.js";
import type { ParsedEnv } from "./runtime-env.js";

/** Below a tree's folder: the workspace's files, and the cache of its compiled modules. */
export const ROOT_FOLDER = "workspace";
export const COMPILED_FOLDER = "compiled";

/** A package with compiled code, or one that picks such a package for its platform. */
export interface NativePackage {
  path: string;
  name: string;
  version: string;
  /** False for one from a path, an address or git, which a registry may have another package for. */
  isPublished: boolean;
  /** Set if its addon works only with this `process.versions.modules`. */
  abi?: string | undefined;
}

/** How a layer's tar archive becomes part of a tree. */
export type LayerKind =
  /** Unpacked for each job, which may write to it. */
  | "own"
  /** Unpacked once on a node, and linked. */
  | "packages"
  /** A user's archive, unpacked into the working directory. */
  | "archive";

/** What a node builds a tree from, besides the layers. */
export interface Layout {
  folders: string[];
  links: [path: string, target: string][];
  native?: { platform: string; packages: NativePackage[] } | undefined;
}

/** With a `layout`, paths start at the workspace's root. Without, the code is loaded in place, and they are absolute. */
export interface Manifest extends Omit<ParsedEnv, "files"> {
  /** The modules to import, each with the tasks that it is known to declare. */
  entries: [path: string, tasks: string[]][];
  modules: Record<string, KnownModule>;
  prefersModules: boolean;
  /** What `packages` came to when the code was shipped. */
  lock?: PackageLock | undefined;
  /** Where executors start, if `runtimeEnv.files` has named any. */
  cwd?: string | undefined;
  layout?: Layout;
  /** Without a layout: the working directory of the program that made it. */
  origin?: string;
  reaches?: Reaches;
  layers: [kind: LayerKind, blob: Blob][];
}

export interface Layer {
  kind: LayerKind;
  hash: string;
  /** Writes its archive to this path. */
  pack(path: string): Promise<void>;
}

/** A version that is ready to be shipped. Nothing is packed until the cluster turns out to lack it. */
export interface Version {
  hash: string;
  manifest: Omit<Manifest, "layers">;
  layers: Layer[];
}
