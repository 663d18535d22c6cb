import { createHash, randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { until } from "./waiting.js";

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "heddle-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Writes these contents by path, and gives `folder`. */
export function fill(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A folder with these contents by path, for the length of one test. */
export const folderWith = (files) => fill(temporaryFolder(), files);

/** The whole lines that a file has so far. */
export const linesOf = (path) => (existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : []);

/** A file through which a test and its tasks signal to each other. */
export function scratchFile() {
  const path = join(temporaryFolder(), "file");
  const lines = () => linesOf(path);
  return {
    path,
    lines,
    open: () => writeFileSync(path, ""),
    written: (count = 1) => until(() => lines().length >= count && lines()),
  };
}

export const digest = (bytes) => createHash("sha1").update(bytes).digest("hex");

export function randomFile(size, name = "data.bin") {
  const path = join(temporaryFolder(), name);
  const bytes = randomBytes(size);
  writeFileSync(path, bytes);
  return { path, bytes, hash: digest(bytes) };
}

/** A folder with all that is awkward to carry. `extra` bytes make it too large for a message. */
export function awkwardFolder(extra = 0) {
  const root = join(temporaryFolder(), "mon dossier");
  for (const path of ["a b/déjà vu", "empty folder", `${"long".repeat(40)}/${"名".repeat(70)}`])
    mkdirSync(join(root, path), { recursive: true });
  writeFileSync(join(root, "a b/déjà vu/crème brûlée.txt"), "é\r\n");
  for (const name of ["empty", "@at", "-rf", "back\\slash", "new\nline"])
    writeFileSync(join(root, name), name === "empty" ? "" : name);
  writeFileSync(join(root, "run.sh"), "#!/bin/sh\necho ran\n");
  chmodSync(join(root, "run.sh"), 0o755);
  writeFileSync(join(root, "bulk"), randomBytes(extra));
  symlinkSync("../run.sh", join(root, "a b/link"));
  return root;
}

/** What a folder holds, for comparing. */
export function listing(folder) {
  return Object.fromEntries(
    readdirSync(folder).map((name) => {
      const path = join(folder, name);
      const stats = lstatSync(path);
      if (stats.isSymbolicLink()) return [name, `link to ${readlinkSync(path)}`];
      return [
        name,
        stats.isDirectory() ? listing(path) : `${digest(readFileSync(path))}${stats.mode & 0o100 ? " runs" : ""}`,
      ];
    }),
  );
}
