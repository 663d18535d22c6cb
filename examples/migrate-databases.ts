// Migrates a fleet of SQLite files with a sweep: a tenth first, then the rest, and never more than two at once on a host.
//
//   heddle run examples/migrate-databases.ts [FOLDER] [--hosts N] [--databases N]
//
// It makes the files first, a folder for each pretend host, and its nodes must be able to reach them. Without a FOLDER
// they are temporary.
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { INCOMPLETE, main, setTargets, sweep, task } from "heddle";
import type { Sweep } from "heddle";
import Database from "libsql";
import { readCommandLine } from "./lib/command-line.js";
import { counted } from "./lib/format.js";
import { progressLine } from "./lib/progress.js";

const ROWS_PER_RUN = 100;
const SOURCE = "migrate-databases";

function withDatabase<T>(folder: string, target: string, use: (db: Database.Database) => T): T {
  const db = new Database(join(folder, `${target}.sqlite`));
  try {
    return db.transaction(() => use(db))();
  } finally {
    db.close();
  }
}

// Both may run twice on a database, as any task may, so each is one transaction that is safe to repeat.
const addColumn = task("add-column", (target: string, folder: string) =>
  withDatabase(folder, target, (db) => {
    const columns = db.prepare("SELECT name FROM pragma_table_info('users') WHERE name = 'domain'").all();
    if (columns.length === 0) db.exec("ALTER TABLE users ADD COLUMN domain TEXT");
  }),
);

const fillColumn = task("fill-column", (target: string, folder: string) =>
  withDatabase(folder, target, (db) => {
    const { changes } = db
      .prepare(
        `UPDATE users SET domain = substr(email, instr(email, '@') + 1)
         WHERE id IN (SELECT id FROM users WHERE domain IS NULL LIMIT ?)`,
      )
      .run(ROWS_PER_RUN);
    // A short run gives the host's other databases a turn.
    return changes === ROWS_PER_RUN ? INCOMPLETE : null;
  }),
);

function makeDatabase(folder: string, target: string, users: number): void {
  if (existsSync(join(folder, `${target}.sqlite`))) return;
  mkdirSync(dirname(join(folder, target)), { recursive: true });
  withDatabase(folder, target, (db) => {
    db.exec("CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL)");
    const insert = db.prepare("INSERT INTO users (email) VALUES (?)");
    for (let user = 0; user < users; user++) insert.run(`user${user}@example.${user % 2 ? "com" : "org"}`);
  });
}

async function follow(label: string, followed: Sweep): Promise<number> {
  const show = progressLine(label, 1);
  for (; ; await sleep(100)) {
    const { state, done, total, failures } = await followed.status();
    const [failure] = failures.filter(({ retryAt }) => retryAt === null);
    if (failure) throw new Error(`${followed.name} has failed on ${failure.target}: ${failure.cause}`);
    show(done / Math.max(1, total));
    if (state === "ended") return done;
  }
}

main(async () => {
  const usage = "migrate-databases.ts [FOLDER] [--hosts N] [--databases N]";
  const { argument, number } = readCommandLine(usage, ["hosts", "databases"]);
  const folder = argument ? resolve(argument) : mkdtempSync(join(tmpdir(), "heddle-fleet-"));
  const hosts = Math.max(1, number("hosts") ?? 10);
  const paths = Array.from({ length: number("databases") ?? 200 }, (_, index) => `host${index % hosts}/db${index}`);
  paths.forEach((path, index) => makeDatabase(folder, path, 50 + (index % 3) * ROWS_PER_RUN));

  const limits = { "*": { limits: { concurrency: 2 } }, "*/*": { limits: { concurrency: 1 } } };
  await setTargets({ ...limits, ...Object.fromEntries(paths.map((path) => [path, {}])) }, { source: SOURCE });
  const common = { targets: "*/*", allow: paths, backoff: ["1s", "fail"] };
  const adding = await sweep("add-domain", addColumn, { ...common, args: [folder], fraction: 0.1 });
  const filling = await sweep("fill-domain", fillColumn, { ...common, args: [folder], after: "add-domain" });
  try {
    console.log(`Tried it on ${counted(await follow("Trying", adding), "database")}.`);
    await adding.change({ fraction: 1 });
    await follow("Adding", adding);
    console.log(`Migrated ${counted(await follow("Filling", filling), "database")} on ${counted(hosts, "host")}.`);
  } finally {
    // A real fleet's targets and sweeps would stay, so that each new database is migrated too.
    await filling.delete();
    await adding.delete();
    await setTargets([], { source: SOURCE });
    if (!argument) rmSync(folder, { recursive: true });
  }
});
