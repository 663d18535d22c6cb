// Leaves what format 2 has added, on the services or embedded. resume.ts finishes it.
import { setTimeout as sleep } from "node:timers/promises";
import { get, inspect, keep, kv, main, put } from "heddle";
import { approval, inTurn, stamp } from "./tasks-2.js";

const ttl = "36500d";

main(
  async () => {
    const runs = [await approval.submit([], { key: "approval", ttl })];
    for (const number of [1, 2])
      runs.push(await inTurn.options({ serial: "line" }).submit([number], { key: `turn-${number}`, ttl }));
    await kv.set("stamp", await get(stamp.remote()));
    await keep(put(new Uint8Array(110_000)), "zeros");
    for (const run of runs) while ((await inspect(run)).state !== "waiting") await sleep(50);
  },
  { name: "fill", user: "ann", queue: "root.team" },
);
