// Prints one page of a list, once or as it changes.
import type { Page } from "../../protocol/views.js";
import { printable, printableJson } from "../../support/printable.js";
import { watch } from "../watch.js";
import type { Watchable } from "../watch.js";
import type { ListFlags } from "./lists.js";

const collator = new Intl.Collator("en", { numeric: true });

function compare(a: string, b: string): number {
  return collator.compare(a, b) || Number(a > b) - Number(a < b);
}

/** For a list that is read whole. The cursor is a row's key, so it holds even when that row has gone. */
export function pageBy<Row>(rows: Row[], keyOf: (row: Row) => string, { limit, after }: ListFlags): Page<Row> {
  if (limit === undefined && after === undefined) return { rows, next: null };
  const rest = rows
    .filter((row) => after === undefined || compare(keyOf(row), after) > 0)
    .sort((a, b) => compare(keyOf(a), keyOf(b)));
  const page = rest.slice(0, limit);
  return { rows: page, next: page.length < rest.length ? keyOf(page.at(-1) as Row) : null };
}

/** `data` is what `--json` prints. The way to the next page goes to standard error, where it is not taken for a row. */
export async function printPage<Row>(
  source: Watchable<Page<Row>>,
  flags: ListFlags,
  format: (rows: Row[]) => string,
  data: (page: Page<Row>) => unknown,
): Promise<number> {
  const render = (page: Page<Row>): string =>
    flags.json ? printableJson(data(page), flags.watch ? 0 : 2) : format(page.rows);
  const frame = (page: Page<Row>): string =>
    render(page) + (page.next === null || flags.json ? "" : "\nThere may be more.");
  if (flags.watch) return (await watch(source, frame, flags.json ? "lines" : "frames"), 0);
  await source(async (look) => {
    const page = await look();
    console.log(render(page));
    if (page.next !== null)
      console.error(printable(`For more, add --after '${page.next.replaceAll("'", "'\\''")}' or use --all.`));
  });
  return 0;
}
