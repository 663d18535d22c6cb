// A driver that queues tasks which never end, says so, and waits to be killed.
import { setTimeout as sleep } from "node:timers/promises";
import { inspect, main } from "heddle";
import type { Ref } from "heddle";
import { linger } from "./tasks.js";

await main(async () => {
  const refs: Ref[] = [];
  while (refs.length < Number(process.argv[2])) {
    const ref = linger.remote();
    if (refs.push(ref) % 50_000 === 0) await inspect(ref);
  }
  console.log("queued");
  await sleep(3_600_000);
  console.log(refs.length);
});
