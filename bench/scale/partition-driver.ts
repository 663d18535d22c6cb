// Fanouts of 10,000 in one partition: heddle run partition-driver.ts PARTITION TASKS
import { main } from "heddle";
import { fanout } from "../workloads.js";

const [partition, tasks] = process.argv.slice(2);

main(
  async () => {
    for (let left = Number(tasks); left > 0; left -= 10_000) await fanout(Math.min(left, 10_000));
  },
  { partition },
);
