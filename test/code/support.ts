import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { project } from "../support/project.js";

/** Unused code stays, as it does by default. */
export const KEEPING_CODE = { env: { HEDDLE_CODE_KEEP: "" } };

/** A project with these files, and links by path. */
export function linkedProject(files, links = {}) {
  const app = project(files);
  for (const [path, target] of Object.entries(links)) {
    mkdirSync(dirname(join(app.cwd, path)), { recursive: true });
    symlinkSync(target, join(app.cwd, path));
  }
  return app;
}

/** A program that calls each function of `cases` itself, moves its project away, and then calls each as a task. */
export const COMPARE = `import { renameSync } from "node:fs";
  import { get, main } from "heddle";
  import { cases, one } from "./tasks.js";
  const each = async (call) => {
    const results = {};
    for (const name of Object.keys(cases)) results[name] = await (async () => call(name))().catch((error) => error.message);
    return results;
  };
  main(async () => {
    const here = await each((name) => cases[name]());
    if (process.env.HEDDLE_REDIS_URL) renameSync(process.cwd(), process.cwd() + " hidden");
    console.log(JSON.stringify({ here, there: await each((name) => get(one.remote(name))) }));
  });`;

/** The module for `COMPARE`, from its imports and the source of each function. */
export const tasksOf = (head, cases) => `import { task } from "heddle"; ${head}
  export const cases = { ${Object.entries(cases).map(([name, [source]]) => `${JSON.stringify(name)}: ${source}`)} };
  export const one = task("one", (name: string) => cases[name]());`;

/** What `COMPARE` prints if each case gives its value both ways. */
export function agreement(cases) {
  const values = Object.fromEntries(Object.entries(cases).map(([name, [, value]]) => [name, value]));
  return { here: values, there: values };
}
