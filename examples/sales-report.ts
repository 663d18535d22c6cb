// Sums up sales by region and month with DuckDB, which runs inside the tasks: clean, shuffle, aggregate, write.
//
//   heddle run examples/sales-report.ts ["FOLDER/*.csv"] [--partitions N]
//
// The files are CSV or Parquet, with the columns date, region, customer and amount. Without a pattern it makes some in
// ./sales. The report goes to ./report.csv. Run it again after a change of one file, and only that is cleaned again.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance, quotedString } from "@duckdb/node-api";
import { all, context, file, files, main, save, task } from "heddle";
import type { LocalFile, Ref } from "heddle";
import { readCommandLine } from "./lib/command-line.js";

/** Writes a query's rows to a file of the attempt. One thread keeps their order, and so the bytes, the same each time. */
async function copy(query: string, name: string): Promise<string> {
  const path = join(context().dir, name);
  const database = await DuckDBInstance.create(":memory:", { threads: "1", autoinstall_known_extensions: "false" });
  const connection = await database.connect();
  try {
    await connection.run(`copy (${query}) to ${quotedString(path)}`);
    return path;
  } finally {
    connection.closeSync();
    database.closeSync();
  }
}

const listOf = (parts: LocalFile[]): string => `[${parts.map(({ path }) => quotedString(path)).join()}]`;

/** Gives one file for each partition. A customer's sales all go to the same one. */
const clean = task(
  "clean",
  async ({ path }: LocalFile, partitions: number) => {
    const source = path.endsWith(".parquet")
      ? quotedString(path)
      : `read_csv(${quotedString(path)}, all_varchar = true)`;
    const typed = `try_cast(date as date) as day, lower(trim(region)) as region, customer::varchar as customer,
      try_cast(amount as decimal(18, 2)) as amount`;
    const rows = quotedString(
      await copy(`from (select ${typed} from ${source}) where day is not null and amount is not null`, "rows.parquet"),
    );
    const parts: Ref<LocalFile>[] = [];
    for (let index = 0; index < partitions; index++)
      parts.push(
        file(await copy(`from ${rows} where hash(customer) % ${partitions} = ${index}`, `part-${index}.parquet`)),
      );
    return parts;
  },
  { cache: true },
);

const aggregate = task(
  "aggregate",
  async (parts: LocalFile[]) => {
    const sums = "region, strftime(day, '%Y-%m') as month, sum(amount) as sales, count(distinct customer) as customers";
    return file(
      await copy(`select ${sums} from read_parquet(${listOf(parts)}) group by all order by all`, "sums.parquet"),
    );
  },
  { cache: true, readonly: true },
);

const write = task(
  "write",
  async (parts: LocalFile[]) => {
    const sums = "region, month, sum(sales) as sales, sum(customers) as customers";
    return file(
      await copy(`select ${sums} from read_parquet(${listOf(parts)}) group by all order by all`, "report.csv"),
    );
  },
  { cache: true },
);

function makeSales(): string {
  mkdirSync("sales", { recursive: true });
  for (const month of ["01", "02", "03"].filter((each) => !existsSync(`sales/${each}.csv`))) {
    const row = (_: unknown, n: number): string =>
      `2030-${month}-${10 + (n % 18)},${["North", " south"][n % 2]},c${n % 500},${n % 100 ? 2.5 : "n/a"}\n`;
    writeFileSync(`sales/${month}.csv`, `date,region,customer,amount\n${Array.from({ length: 10_000 }, row).join("")}`);
  }
  return "sales/*.csv";
}

main(async () => {
  const { argument, number, misuse } = readCommandLine('sales-report.ts ["FOLDER/*.csv"] [--partitions N]', [
    "partitions",
  ]);
  const partitions = number("partitions") ?? 4;
  if (!Number.isInteger(partitions) || partitions < 2) throw misuse("--partitions needs a whole number above 1");
  const inputs = await files(argument ?? makeSales());
  if (inputs.length === 0) throw misuse(`No file matches ${argument}`);

  const cleaned = inputs.map(
    (input) => clean.options({ returns: partitions }).remote(input, partitions) as Ref<LocalFile>[],
  );
  const sums = Array.from({ length: partitions }, (_, index) =>
    aggregate.remote(all(cleaned.map((parts) => parts[index]!))),
  );
  await save(write.remote(all(sums)), "report.csv");
  console.log("Saved report.csv.");
});
