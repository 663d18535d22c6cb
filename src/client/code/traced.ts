// The version that is shipped to a cluster: the traced files, by their paths from the workspace's root.
import { dirname, join, relative } from "node:path";
import { hashOf } from "../../loader/cache.js";
import { compile, compilerVersion } from "../../loader/compile.js";
import { hashFile } from "../../loader/file-hash.js";
import { formatOf } from "../../loader/format.js";
import { isWithin } from "../../loader/paths.js";
import { UsageError } from "../../protocol/errors.js";
import { byName } from "../../protocol/resources.js";
import { entryModulesOf, manifestOf, type ShipRequest } from "./ship-request.js";
import { archiveLayer, fileLayer, type FileLayer, type Member, type Sources } from "./layers.js";
import { COMPILED_FOLDER, type Layer, type Layout, type NativePackage, ROOT_FOLDER, type Version } from "./manifest.js";
import { findNamedFiles } from "./named-files.js";
import { isExecutable, type Package, picksOf } from "./packages.js";
import { thisPlatform } from "./platform.js";
import { reachesOf } from "./reach.js";
import { mentionsCache } from "./references.js";
import { Selection } from "./selection.js";
import { FileTracer } from "./file-tracer.js";
import { commonFolder, workspaceOf } from "./workspace.js";

type NameOf = (path: string) => string;

export interface TracedVersion extends Version {
  layers: (Layer | FileLayer)[];
  trace: FileTracer;
  nameOf: NameOf;
  archives: string[];
}

/** They fill the cache of the node's loader, which then needs no compiler. */
function compiledModules(trace: FileTracer, prefersModules: boolean): [string, Member][] {
  return [...trace.modules.keys()].flatMap((path): [string, Member][] => {
    const source = trace.textOf(path);
    try {
      const compiled = compile(path, source, formatOf(path, source, prefersModules));
      return compiled ? [[join(COMPILED_FOLDER, compiled[0]), { bytes: JSON.stringify(compiled[1]) }]] : [];
    } catch (error) {
      // Whoever imports it is told.
      if (error instanceof UsageError) return [];
      throw error;
    }
  });
}

function ownLayers(trace: FileTracer, nameOf: NameOf, manifest: Version["manifest"]): [FileLayer[], unknown] {
  const { selection, modules } = trace;
  const files = byName([...selection.files]).map(([from, { stats }]) => {
    const name = nameOf(from);
    const bytes = modules.has(from) ? trace.bytesOf(from) : undefined;
    return {
      name,
      from,
      stats,
      bytes,
      row: [name, isExecutable(stats), bytes ? hashOf(bytes) : hashFile(from, stats)],
    };
  });
  const [code, assets] = [true, false].map((isCode) => files.filter(({ from }) => modules.has(from) === isCode)) as [
    typeof files,
    typeof files,
  ];
  const rowsOf = (part: typeof files): unknown => part.map(({ row }) => row);
  const membersOf = (part: typeof files): [string, Member][] =>
    part.map((file) => [join(ROOT_FOLDER, file.name), file]);
  const compiledBy = [compilerVersion(), manifest.prefersModules, manifest.modules];
  const withCompiled = (): [string, Member][] => [
    ...membersOf(code),
    ...compiledModules(trace, manifest.prefersModules),
  ];
  const layers = [
    ...(code.length > 0 ? [fileLayer("own", [rowsOf(code), compiledBy], withCompiled)] : []),
    ...(assets.length > 0 ? [fileLayer("own", rowsOf(assets), () => membersOf(assets))] : []),
  ];
  return [layers, rowsOf(files)];
}

function packagesLayer(packages: Package[], nameOf: NameOf): FileLayer {
  const contents = packages.map(({ folder, hash }) => [nameOf(folder), hash]);
  return fileLayer("packages", contents, () =>
    packages.flatMap(({ folder, files }) =>
      Array.from(files, ([path, stats]): [string, Member] => [
        join(ROOT_FOLDER, nameOf(folder), path),
        { from: join(folder, path), stats },
      ]),
    ),
  );
}

function nativeOf(packages: Package[], unpublished: Set<string>, nameOf: NameOf): Layout["native"] {
  const picks = (parent: Package): Package[] => picksOf(parent, packages);
  const picked = new Set(packages.flatMap(picks));
  const native = packages
    .filter((each) => each.addon !== "none" || each.json.cpu !== undefined || picks(each).length > 0)
    // What a package has picked comes with it.
    .filter((each) => !picked.has(each))
    .map((each): NativePackage => {
      const { name = "", version = "", private: isPrivate } = each.json;
      const abi = [each, ...picks(each)].some(({ addon }) => addon === "v8") ? process.versions.modules : undefined;
      return {
        path: nameOf(each.folder),
        name,
        version,
        isPublished: !isPrivate && !unpublished.has(each.folder),
        abi,
      };
    });
  return native.length > 0 ? { platform: thisPlatform(), packages: native } : undefined;
}

/** `seen` has the modules that earlier versions of this driver have read, and gains the rest. */
export async function tracedVersion(
  request: ShipRequest,
  external: Sources,
  seen = new Map<string, Buffer>(),
): Promise<TracedVersion> {
  const { environment, cwd } = request;
  const named = findNamedFiles(environment.files, cwd);
  const entries = entryModulesOf(request);
  const selection = new Selection(named.excluded);
  const trace = new FileTracer(selection, ["heddle", ...Object.keys(environment.packages)], seen);
  await trace.run(entries, named.paths);
  const archives = await Promise.all(named.archives.map((url) => archiveLayer(url, external, selection)));

  const { files, links, folders } = selection;
  const starts = named.paths.length + archives.length > 0 ? [cwd] : [];
  const paths = [...files.keys(), ...[...links].flat(), ...folders, ...trace.packages.keys(), ...starts];
  const root = commonFolder(workspaceOf(entries[0] ? dirname(entries[0]) : cwd), paths);
  const nameOf: NameOf = (path) => relative(root, path);
  const packages = byName([...trace.packages]).map(([, each]) => each);
  const layout: Layout = {
    folders: [...new Set([...folders, ...starts])].map(nameOf).sort(),
    links: byName(Array.from(links, ([path, real]) => [nameOf(path), relative(dirname(path), real)])),
  };
  const manifest = manifestOf(request, entries, trace.modules, nameOf);
  if ([...trace.modules.keys()].some((path) => mentionsCache(trace.textOf(path))) || request.usesCache)
    manifest.reaches = await reachesOf(
      trace,
      entries,
      request,
      archives.map((each) => each.hash),
    );
  const [layers, ownFiles] = ownLayers(trace, nameOf, manifest);

  // A node gets the compiled code for its own platform, so that is no part of the version.
  const foreign = packages.flatMap((each) => picksOf(each, packages));
  const isPortable = (path: string): boolean => !foreign.some(({ folder }) => isWithin(folder, path));
  const hash = hashOf([
    [
      manifest,
      ownFiles,
      layout.folders,
      [...new Set(foreign.map(({ json }) => json.version))].sort(),
      archives.map((each) => each.hash),
    ],
    layout.links.filter(([path, target]) => isPortable(join(root, path, "..", target))),
    packages
      .filter(({ folder }) => isPortable(folder))
      .map(({ folder, portableHash }) => [nameOf(folder), portableHash]),
  ]);
  return {
    hash,
    manifest: { ...manifest, layout: { ...layout, native: nativeOf(packages, trace.unpublished, nameOf) } },
    layers: [...(packages.length > 0 ? [packagesLayer(packages, nameOf)] : []), ...layers, ...archives],
    trace,
    nameOf,
    archives: named.archives,
  };
}
