import { readdirSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, test } from "vitest";
import { folderWith } from "../support/files.js";
import { modesOf } from "./modes.js";

const modes = modesOf("migrate-databases.ts");

test("200 SQLite files on 10 hosts are migrated", async () => {
  const folder = folderWith({});
  const { code, stdout, stderr } = await modes.services(folder);
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/^Tried it on [123]\d databases\.\nMigrated 200 databases on 10 hosts\.\n$/);
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".sqlite"));
  const domains = files.map((name) => {
    const db = new Database(join(folder, name));
    const rows = db.prepare("SELECT DISTINCT domain FROM users ORDER BY 1").raw().all();
    return (db.close(), rows.join(" "));
  });
  expect(domains).toEqual(Array(200).fill("example.com example.org"));
});

test("a damaged file stops the migration, by name", async () => {
  const folder = folderWith({ "host1/db1.sqlite": "not a database, ".repeat(100) });
  const { code, stderr } = await modes.embedded(folder, "--databases", "3");
  expect([code, stderr]).toEqual([1, expect.stringMatching(/add-domain has failed on host1\/db1: .*not a database/)]);
});
