import { get, main, task } from "heddle";
import { measureMedian, timed } from "../measuring.js";

const CALLS = 10_000;
const empty = task("empty", (index: number) => index, { cache: true });

await main(async () => {
  for (const [name, cache] of [
    ["empty", false],
    ["hits", true],
  ] as const) {
    const call = empty.options({ cache });
    const run = (): Promise<unknown> => get(Array.from({ length: CALLS }, (_, index) => call.remote(index)));
    // It warms up, and fills the cache.
    await run();
    await measureMedian(name, async () => (1000 * CALLS) / (await timed(run)));
  }
});
