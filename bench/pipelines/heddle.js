// heddle.js FOLDER [cached]
import { files, main, task } from "heddle";
import { parse, report } from "./parse.js";

const parseFile = task("parse", ({ path }) => parse(path), { cache: true });

await main(async () => {
  const [folder, cached] = process.argv.slice(2);
  const call = parseFile.options({ cache: cached !== undefined });
  console.log(await report(call.map(await files(`${folder}/*.csv`))));
});
