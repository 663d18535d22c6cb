// Runs where only loopback is, with PostgreSQL's default durability.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
import { measure } from "./workloads.js";

const [installed, data] = process.argv.slice(2);
const { DBOS } = createRequire(join(installed, "index.js"))("@dbos-inc/dbos-sdk");

// PostgreSQL will not run as root.
const asUser = (program, ...args) =>
  execFileSync("unshare", ["--map-user=1000", "--map-group=1000", join(installed, "postgres/bin", program), ...args], {
    stdio: "inherit",
  });
asUser("initdb", "--pgdata", data, "--username", "postgres", "--auth", "trust");
asUser("pg_ctl", "start", "--pgdata", data, "--options", "-c listen_addresses=127.0.0.1 -c unix_socket_directories=");

const one = () => DBOS.runStep(async () => 1, { name: "one" });
async function inRow(steps) {
  let done = 0;
  while (done < steps) done += await one();
  return done;
}
const sideBySide = async (steps) =>
  (await Promise.allSettled(Array.from({ length: steps }, one))).filter(({ value }) => value).length;
const [row, side] = [inRow, sideBySide].map((fn) => DBOS.registerWorkflow(fn, { name: fn.name }));

DBOS.setConfig({ name: "bench", systemDatabaseUrl: "postgresql://postgres@127.0.0.1:5432/bench", logLevel: "error" });
await DBOS.launch();
await measure({ inRow: (steps) => row(steps), sideBySide: (steps) => side(steps) });
process.exit();
