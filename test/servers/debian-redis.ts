import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unpackDebian } from "../support/debian.js";
import { provideWith } from "./setup.js";

export default function setup(project) {
  const root = unpackDebian(["redis-server", "redis-tools", "libjemalloc2", "liblzf1", "libatomic1"]);
  const libraries = readdirSync(join(root, "usr/lib")).map((name) => join(root, "usr/lib", name));
  const script = `#!/bin/sh\nLD_LIBRARY_PATH="${libraries.join(":")}" exec "${root}/usr/bin/redis-server" "$@"\n`;
  writeFileSync(join(root, "start"), script, { mode: 0o755 });
  return provideWith(project, join(root, "start"));
}
