// Makes, or removes, the targets and the schedule of a chaos run.
import { main, removeTarget, schedule, target, unschedule } from "heddle";
import { stay } from "./deployed.js";
import { TARGETS, TICK_SECONDS } from "./limits.js";

const [action, witness] = process.argv.slice(2);

async function make() {
  for (const [path, concurrency] of Object.entries(TARGETS)) await target(path, { limits: { concurrency } });
  await schedule("tick", { cron: `*/${TICK_SECONDS} * * * * *`, ttl: "5s" }, stay, [0, JSON.parse(witness), "tick", 0]);
}

async function remove() {
  await unschedule("tick");
  for (const path of Object.keys(TARGETS)) await removeTarget(path);
}

await main(action === "make" ? make : remove, { queue: "root.web" });
