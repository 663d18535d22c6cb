// Leaves one of each thing that outlives a program, some of it unfinished.
import { writeFileSync } from "node:fs";
import { file, get, keep, kv, main, put, schedule, sweep, target } from "heddle";
import { Counter, double, doubleLater, measure, note } from "./tasks.js";

const ttl = "36500d";

main(
  async () => {
    const large = put(new Uint8Array(110_000).fill(7));
    writeFileSync("words.txt", "naïve words");
    await keep(put({ at: new Date(0), sizes: new Map([["a", 1n]]), bytes: Buffer.from("hi") }), "small");
    await keep(large, "large");
    await get(await double.submit([4], { key: "finished", ttl }));
    await measure.submit([large, file("words.txt")], { key: "unfinished", ttl });
    await doubleLater.submit([1], { key: "waiting", ttl });
    await schedule("ticks", { cron: "* * * * * *", overlap: "skip", ttl: 1 }, note, ["ticked"]);
    await get(Counter.options({ name: "hits", detached: true, restarts: 5 }).create().add.remote(40));
    await kv.set("setting", [1, "two"]);
    await target("host", { limits: { concurrency: 1 } });
    await target("host/db");
    await sweep("visit", note, { targets: "*/*" });
  },
  { name: "fill", user: "ann", queue: "root.team" },
);
