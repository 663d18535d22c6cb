// Repeats fanout for long enough to span many polls, and prints its rate: heddle run dashboard-driver.ts SECONDS
import { main } from "heddle";
import { fanout } from "./workloads.js";

const TASKS = 10_000;

main(async () => {
  await fanout(500);
  const start = performance.now();
  let tasks = 0;
  for (; performance.now() - start < 1000 * Number(process.argv[2]); tasks += TASKS) await fanout(TASKS);
  console.log(JSON.stringify({ value: (1000 * tasks) / (performance.now() - start) }));
});
