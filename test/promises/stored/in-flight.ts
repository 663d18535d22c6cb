// The code inside format-1-in-flight. Release 0.1 stored it with its replica and its nodes killed in mid-work.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { context, get, kv, task } from "heddle";

const where = () => context().nodeName;

/** It was running, and its parent was waiting for it. */
const child = task("child", async () => {
  await kv.set("started", true);
  while (!(await kv.get("open"))) await sleep(50);
  return where();
});
export const parent = task("parent", async () => [where(), await get(child.remote())]);
/** Its result was in the inbox, where no replica had read it. */
export const reported = task("reported", async () => {
  while (!existsSync("gate")) await sleep(50);
  return where();
});
/** It was in the queue of a node that had not read it. */
export const ordered = task("ordered", where);
