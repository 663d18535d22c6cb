import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { task } from "heddle";

export const identity = task("identity", (value: number) => value);
export const count = task("count", (...values: number[]) => values.length);
export const spread = task("spread", (length: number) => Array.from({ length }, (_, index) => index));

export const gated = task("gated", async (gate: string) => {
  while (!existsSync(gate)) await sleep(20);
});

export const spin = task("spin", (millis: number) => {
  for (const end = performance.now() + millis; performance.now() < end;);
});
