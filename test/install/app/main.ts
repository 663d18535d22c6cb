// Calls each function here, moves the given folder away, and calls each as a task.
import { renameSync } from "node:fs";
import { get, main } from "heddle";
import { use, uses } from "./tasks.js";

main(
  async () => {
    const [here, there] = [{}, {}];
    for (const name of Object.keys(uses)) here[name] = await uses[name]();
    renameSync(process.argv[2], `${process.argv[2]} hidden`);
    for (const name of Object.keys(uses)) there[name] = await get(use.remote(name));
    console.log(JSON.stringify({ here, there }));
  },
  { runtimeEnv: { env: { DATABASE_URL: process.env.DATABASE_URL } } },
);
