import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { actor, task } from "heddle";

export const count = task("count", (...values: number[]) => values.length);
export const spread = task("spread", (length: number) => Array.from({ length }, (_, index) => index));

export const gated = task("gated", async (gate: string) => {
  while (!existsSync(gate)) await sleep(20);
});

export const spin = task("spin", (millis: number) => {
  for (const end = performance.now() + millis; performance.now() < end;);
});

export const block = task("block", (size: number) => new Uint8Array(size));
export const sizeOf = task("size-of", (bytes: Uint8Array) => bytes.length);
export const refuse = task("refuse", (text: string) => Promise.reject(new Error(text)));

export const upTo = task("up-to", function* (count: number) {
  for (let number = 0; number < count; number++) yield number;
});

export const Tally = actor(
  "tally",
  class {
    total = 0;
    add(amount: number): number {
      return (this.total += amount);
    }
  },
);

export const produce = task("produce", () => ({ made: Date.now(), bytes: new Uint8Array(1 << 20).fill(1) }));
export const consume = task("consume", async ({ made }: { made: number }) => {
  const read = Date.now();
  await new Promise((resolve) => setTimeout(resolve, 100));
  return { made, read };
});
