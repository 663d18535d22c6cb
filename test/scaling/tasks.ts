import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { context, task } from "heddle";

export const where = task("where", async (gate) => {
  while (!existsSync(gate)) await sleep(20);
  return { node: context().nodeName, attempt: context().attempt };
});

export const unsaved = task("unsaved", (size) => Buffer.alloc(size, 7), { durable: false });
