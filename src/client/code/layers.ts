// A version's files as tar archives, each named by what it holds. What changes often is apart from what is large.
import { chmodSync, copyFileSync, mkdirSync, type Stats, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hashOf } from "../../loader/cache.js";
import { UsageError } from "../../protocol/errors.js";
import type { External } from "../../support/blobs.js";
import { CLONE, removeTree } from "../../support/files.js";
import { checkArchive, packFolder } from "../files/archive.js";
import type { Layer, LayerKind } from "./manifest.js";
import { isExecutable } from "./packages.js";
import type { Selection } from "./selection.js";
import { NAMED } from "./file-tracer.js";

/** A file of this machine as it was when it was hashed. With `bytes` it is not read again. */
export interface Member {
  from?: string;
  stats?: Stats;
  bytes?: Buffer | string | undefined;
}

export type Sources = Pick<External, "describe" | "download">;

export interface FileLayer extends Layer {
  /** Writes its files into a folder. */
  copyTo(folder: string): void;
}

function copy({ from = "", stats, bytes }: Member, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  if (bytes === undefined) copyFileSync(from, to, CLONE);
  else writeFileSync(to, bytes);
  chmodSync(to, stats && isExecutable(stats) ? 0o755 : 0o644);
  if (bytes !== undefined) return;
  // The layer's name would stand for other bytes from then on.
  const now = statSync(from);
  if (now.mtimeMs !== stats?.mtimeMs || now.size !== stats.size)
    throw new UsageError(`${from} was changed while it was being shipped: try again.`);
}

/** `members` gives paths from the tree's folder. */
export function fileLayer(kind: LayerKind, contents: unknown, members: () => [string, Member][]): FileLayer {
  const copyTo = (folder: string): void => members().forEach(([path, member]) => copy(member, join(folder, path)));
  return {
    kind,
    hash: hashOf([kind, contents]),
    copyTo,
    async pack(path) {
      const folder = `${path}.files`;
      try {
        copyTo(folder);
        packFolder(folder, path, { gzip: true });
      } finally {
        removeTree(folder);
      }
    },
  };
}

/** The cluster keeps a copy, so that a version has its files whatever becomes of the object. */
export async function archiveLayer(url: string, external: Sources, selection: Selection): Promise<Layer> {
  const { tag, size } = await external.describe(url);
  const inclusion = selection.inclusion(url, NAMED);
  selection.charge(inclusion, size);
  return {
    kind: "archive",
    hash: hashOf(["archive", url, tag, size]),
    async pack(path) {
      await external.download(url, path);
      if ((await external.describe(url)).tag !== tag)
        throw new UsageError(`${url} was changed while it was being shipped: try again.`);
      selection.charge(inclusion, -size);
      checkArchive(path, url, (unpacked) => selection.charge(inclusion, unpacked));
    },
  };
}
