// A driver that queues tasks which never end, or tiny ones, says so, and waits to be killed: hoarder.ts COUNT [QUEUE]
import { setTimeout as sleep } from "node:timers/promises";
import { inspect, main } from "heddle";
import type { Ref } from "heddle";
import { linger, tiny } from "./tasks.js";

const [count, queue] = process.argv.slice(2);

async function hoard(): Promise<void> {
  const refs: Ref[] = [];
  while (refs.length < Number(count)) {
    const ref = queue ? tiny.remote(0) : linger.remote();
    if (refs.push(ref) % 50_000 === 0) await inspect(ref);
  }
  console.log("queued");
  await sleep(3_600_000);
  console.log(refs.length);
}

await main(hoard, { queue });
