// plain.js FOLDER [pool]
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parse, report } from "./parse.js";

const [folder, pool] = process.argv.slice(2);
const paths = readdirSync(folder).map((name) => join(folder, name));
if (pool) {
  const { Piscina } = await import("piscina");
  const threads = new Piscina({
    filename: new URL("parse.js", import.meta.url).href,
    name: "parse",
    minThreads: 2,
    maxThreads: 2,
  });
  console.log(await report(paths.map((path) => threads.run(path))));
} else {
  console.log(await report(paths.map(parse)));
}
