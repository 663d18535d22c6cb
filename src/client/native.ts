import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PACKAGE_FOLDER = /^.*[\\/]node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/;
const BUILD_FILES = ["binding.gyp", "prebuilds", "build/Release"];
const LOADERS = ["bindings", "node-gyp-build", "prebuild-install", "@mapbox/node-pre-gyp"];
const PLATFORM_PACKAGE = /(linux|darwin|win32)\w*-(x64|arm64)/;

const verdicts = new Map<string, boolean>();

function hasNativeCode(folder: string): boolean {
  if (BUILD_FILES.some((name) => existsSync(join(folder, name)))) return true;
  const path = join(folder, "package.json");
  const manifest = (existsSync(path) ? JSON.parse(readFileSync(path, "utf8").trim()) : {}) as Record<
    string,
    object | undefined
  >;
  return (
    ["gypfile", "binary", "napi"].some((field) => manifest[field]) ||
    LOADERS.some((name) => name in (manifest.dependencies ?? {})) ||
    Object.keys(manifest.optionalDependencies ?? {}).some((name) => PLATFORM_PACKAGE.test(name))
  );
}

/** Whether a resolved file is, or belongs to a package that has, compiled code, which a bundle cannot carry. */
export function isNative(file: string): boolean {
  const folder = PACKAGE_FOLDER.exec(file)?.[0];
  if (folder && !verdicts.has(folder)) verdicts.set(folder, hasNativeCode(folder));
  return file.endsWith(".node") || (folder !== undefined && verdicts.get(folder) === true);
}
