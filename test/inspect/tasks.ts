import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { task } from "heddle";

/** An escape in both the 7-bit and the 8-bit form. */
export const ESCAPES = "\u001b[0m\u009b0m";

export const broken = task("broken", () => {
  throw new Error(`no luck${ESCAPES}`);
});

export const nap = task("nap", (millis) => sleep(millis));

export const chatty = task("chatty", async (first, gate, last) => {
  console.log(first);
  while (gate && !existsSync(`${gate}.open`)) await sleep(20);
  if (last) console.error(last);
});
