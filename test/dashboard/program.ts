// A job of one task, which with "stuck" never starts: program.ts NAME [stuck|throws]
import { get, main } from "heddle";
import { report, train } from "./tasks.js";

const [name, kind] = process.argv.slice(2);

await main(
  async () => {
    await get(kind === "stuck" ? train.remote() : report.remote(1));
    if (kind === "throws") throw new Error("out of paper");
  },
  { name, queue: "root.batch" },
);
