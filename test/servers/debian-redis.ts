// Debian's Redis is unpacked and not installed, or else it would be on PATH for every other test.
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { provideWith } from "./setup.js";

const PACKAGES = ["redis-server", "redis-tools", "libjemalloc2", "liblzf1", "libatomic1"];

export default async function setup(project) {
  const folder = claimFolder(undefined, "debian");
  const cwd = folder.path;
  execFileSync("apt-get", ["download", "-qq", ...PACKAGES], { cwd, stdio: "pipe" });
  for (const name of readdirSync(cwd)) execFileSync("dpkg", ["--extract", name, "."], { cwd });
  const libraries = readdirSync(join(cwd, "usr/lib")).map((name) => join(cwd, "usr/lib", name));
  const script = `#!/bin/sh\nLD_LIBRARY_PATH="${libraries.join(":")}" exec "${cwd}/usr/bin/redis-server" "$@"\n`;
  writeFileSync(join(cwd, "start"), script, { mode: 0o755 });
  const stop = await provideWith(project, join(cwd, "start"));
  return () => stop().then(() => folder.release());
}
