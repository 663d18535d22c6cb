import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { temporaryFolder } from "../support/files.js";
import { heddle } from "../support/processes.js";

/** Two ways to run an example to its end, each on two CPUs: embedded, and on two nodes. */
export function modesOf(example) {
  const file = `examples/${example}`;
  let cluster;
  beforeAll(async () => void (cluster = await TestCluster.start({ nodes: [{}, {}] })));
  afterAll(() => cluster?.stop());
  return {
    embedded: (...args) => heddle(["run", "--cpus", "2", file, ...args]).ended,
    services: (...args) => cluster.heddle(["run", file, ...args]).ended,
  };
}

/** A folder with these contents by path, for the length of one test. */
export function folderWith(files) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
