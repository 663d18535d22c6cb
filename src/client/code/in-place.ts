// The version of an embedded cluster, whose executors see the driver's disk.
import { hashOf } from "../../loader/cache.js";
import type { KnownModule } from "../../loader/settings.js";
import type { Reaches } from "../../protocol/cache.js";
import { UsageError } from "../../protocol/errors.js";
import { entryModulesOf, manifestOf, type ShipRequest } from "./ship-request.js";
import type { Version } from "./manifest.js";
import { findNamedFiles } from "./named-files.js";
import { mentionsCache } from "./references.js";
import { snapshot } from "./snapshot.js";

/** The tracer finds the packages and files too, which takes longer than a snapshot. */
async function reachesInPlace(
  request: ShipRequest,
  entries: string[],
  modules: Map<string, KnownModule>,
): Promise<Reaches> {
  const [{ FileTracer }, { Selection }, { reachesOf }] = await Promise.all([
    import("./file-tracer.js"),
    import("./selection.js"),
    import("./reach.js"),
  ]);
  const { environment, cwd } = request;
  const named = findNamedFiles(environment.files, cwd);
  const seen = new Map([...modules].map(([path, { source = "" }]) => [path, Buffer.from(source)]));
  const trace = new FileTracer(
    new Selection(named.excluded, false),
    ["heddle", ...Object.keys(environment.packages)],
    seen,
  );
  await trace.run(entries, named.paths);
  return reachesOf(trace, entries, request, null);
}

/** `modules` has what earlier versions of this run have seen, and gains the rest. `lock` fixes the versions of `runtimeEnv.packages`. */
export async function versionInPlace(
  request: ShipRequest,
  modules: Map<string, KnownModule>,
  lock: () => Promise<ShipRequest>,
): Promise<Version> {
  const [archive] = findNamedFiles(request.environment.files, request.cwd).archives;
  if (archive)
    throw new UsageError(`An embedded cluster has no S3 for ${archive}: name local files, or run on the services.`);
  const entries = entryModulesOf(request);
  snapshot(entries, modules);
  const usesCache = request.usesCache || [...modules.values()].some(({ source = "" }) => mentionsCache(source));
  const locked = usesCache ? await lock() : request;
  const manifest = manifestOf(locked, entries, modules, (path) => path);
  manifest.origin = request.cwd;
  if (usesCache) manifest.reaches = await reachesInPlace(locked, entries, modules);
  return { hash: hashOf(manifest), manifest, layers: [] };
}
