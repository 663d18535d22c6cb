// A job of one task, which with "stuck" never starts: program.ts NAME [stuck]
import { get, main } from "heddle";
import { report, train } from "./tasks.js";

const [name, kind] = process.argv.slice(2);

await main(() => get(kind === "stuck" ? train.remote() : report.remote(1)), { name, queue: "root.batch" });
