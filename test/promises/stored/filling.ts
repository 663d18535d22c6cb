import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../support/rig.js";

/** What a project needs for `fillCluster`. */
export const FILES = ["tasks.ts", "fill.ts", "queues.yaml"];

/** Stores what every release can. `heddle` runs a command in `project`, and gives its output. Gives a token. */
export async function fillCluster(heddle, project) {
  await heddle("config", "apply", "queues.yaml");
  await heddle("deploy", "tasks.ts", "--name", "sums", "--queue", "root.team");
  await heddle("run", "fill.ts");
  const tasks = { a: { task: "double-later", args: [5] }, b: { task: "double", args: [{ $task: "a" }] } };
  const graph = { deployment: "sums", key: "graph", ttl: "36500d", tasks, result: "b" };
  writeFileSync(join(project, "graph.json"), JSON.stringify(graph));
  await heddle("submit", "graph.json");
  await until("the graph", async () => JSON.parse(await heddle("status", "--json")).tasks.waiting > 0);
  return (await heddle("token", "create", "--user", "ann", "--role", "view")).trim();
}
