// Makes dist/: the types, the code, and the files that go with it.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { bundle } from "./bundle.js";

const DASHBOARD_STAMP = "dist/.dashboard-sources";

/** The dashboard takes only types from src/, so its own files and the packages decide what Vite makes. */
async function buildDashboard() {
  const own = readdirSync("dashboard", { recursive: true }).map((name) => join("dashboard", name));
  const hash = createHash("sha256");
  for (const path of ["package-lock.json", ...own.sort()])
    if (statSync(path).isFile()) hash.update(`${path}\0`).update(readFileSync(path));
  const sources = hash.digest("hex");
  const isBuilt = existsSync("dist/dashboard/index.html") && existsSync(DASHBOARD_STAMP);
  if (isBuilt && readFileSync(DASHBOARD_STAMP, "utf8") === sources) return;
  // Under a test runner's NODE_ENV, React's slow development build would be shipped.
  process.env.NODE_ENV = "production";
  await (await import("vite")).build({ root: "dashboard", configLoader: "native" });
  writeFileSync(DASHBOARD_STAMP, sources);
}

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
const { status } = spawnSync(process.execPath, [tsc, "--noCheck"], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);

rmSync("dist/chunks", { recursive: true, force: true });
await bundle();
cpSync("src/store/lua", "dist/chunks/lua", { recursive: true });
cpSync("src/cli/sdk.cjs", "dist/cli/sdk.cjs");
// tsx reads this as it loads. Its cache would stay behind in the system's temporary folder.
process.env.TSX_DISABLE_CACHE = "1";
const { tsImport } = await import("tsx/esm/api");
const { messageJsonSchema } = await tsImport("../src/protocol/producer-schema.ts", import.meta.url);
writeFileSync("dist/message.schema.json", `${JSON.stringify(messageJsonSchema(), null, 2)}\n`);
chmodSync("dist/cli/main.js", 0o755);
await buildDashboard();
