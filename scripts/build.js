// Makes dist/: the types, the code, and the files that go with it.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { bundle } from "./bundle.js";
import { vendor } from "./vendor.js";

const DASHBOARD_STAMP = "dist/.dashboard-sources";

/** The dashboard imports only types from src/, so the lists, its own files and the packages decide what Vite makes. */
async function buildDashboard(lists) {
  const own = readdirSync("dashboard", { recursive: true }).map((name) => join("dashboard", name));
  const hash = createHash("sha256").update(lists);
  for (const path of ["package-lock.json", ...own.sort()])
    if (statSync(path).isFile()) hash.update(`${path}\0`).update(readFileSync(path));
  const sources = hash.digest("hex");
  const isBuilt = existsSync("dist/dashboard/index.html") && existsSync(DASHBOARD_STAMP);
  if (isBuilt && readFileSync(DASHBOARD_STAMP, "utf8") === sources) return;
  // Under a test runner's NODE_ENV, React's slow development build would be shipped.
  process.env.NODE_ENV = "production";
  await (await import("vite")).build({ root: "dashboard", configLoader: "native", define: { LISTS: lists } });
  writeFileSync(DASHBOARD_STAMP, sources);
}

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
const run = (...args) => once(spawn(process.execPath, args, { stdio: "inherit" }), "exit");
for (const [status] of await Promise.all([run(tsc, "--noCheck"), run("scripts/responses.js")]))
  if (status !== 0) process.exit(status ?? 1);

rmSync("dist/chunks", { recursive: true, force: true });
await Promise.all([vendor(), bundle()]);
cpSync("src/store/lua", "dist/chunks/lua", { recursive: true });
// tsx reads this as it loads. Its cache would stay behind in the system's temporary folder.
process.env.TSX_DISABLE_CACHE = "1";
const { tsImport } = await import("tsx/esm/api");
const { messageJsonSchema } = await tsImport("../src/protocol/producers/producer-schema.ts", import.meta.url);
writeFileSync("dist/message.schema.json", `${JSON.stringify(messageJsonSchema(), null, 2)}\n`);
chmodSync("dist/cli/main.js", 0o755);
const { ALL_LISTS } = await tsImport("../src/protocol/lists.ts", import.meta.url);
await buildDashboard(JSON.stringify(ALL_LISTS));
