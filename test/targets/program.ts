// A second job on the same targets. It prints its tasks' spans.
import { get, main } from "heddle";
import { span } from "./tasks.js";

await main(async () => {
  const refs = process.argv.slice(2).map((target) => span.options({ target }).remote(150));
  console.log(JSON.stringify(await get(refs)));
});
