// Makes, or removes, the targets, the sweep and the schedule of a chaos run.
import { getSweep, main, schedule, setTargets, sweep, unschedule } from "heddle";
import { range } from "../support/range.js";
import { stay } from "./deployed.js";
import { LIMITS, TARGETS, TICK_SECONDS } from "./limits.js";

const [action, address] = process.argv.slice(2);
/** One at a time, they last for an hour. */
const SHELVES = { count: 1800, millis: 2000 };

async function make() {
  const witness = JSON.parse(address);
  const limited = Object.entries({ ...TARGETS, shelf: LIMITS.swept }).map(([path, concurrency]) => [
    path,
    { limits: { concurrency } },
  ]);
  await setTargets(Object.fromEntries([...limited, ...range(SHELVES.count).map((at) => [`shelf/${at}`, {}])]));
  await sweep("dust", stay, {
    targets: "shelf/*",
    args: [witness, "swept", SHELVES.millis],
    backoff: ["1s", "repeat"],
  });
  await schedule("tick", { cron: `*/${TICK_SECONDS} * * * * *`, ttl: "5s" }, stay, [0, witness, "tick", 0]);
}

async function remove() {
  await unschedule("tick");
  await (await getSweep("dust")).delete();
  await setTargets({});
}

await main(action === "make" ? make : remove, { queue: "root.web" });
