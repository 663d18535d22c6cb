// A driver for the tenants' tests: program.ts OPTIONS GATE COUNT
import { get, main } from "heddle";
import { polite } from "./tasks.js";

const [options = "{}", gate, count] = process.argv.slice(2);

await main(async () => {
  const attempts = await get(Array.from({ length: Number(count) }, () => polite.remote(gate)));
  console.log(JSON.stringify(attempts.sort()));
}, JSON.parse(options));
