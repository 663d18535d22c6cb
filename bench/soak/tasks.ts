import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { task } from "heddle";

/** Each run answers differently, so a producer can tell that a key ran twice. */
export const work = task("work", (n: number, text: string) => sleep(20, { n, text, run: randomUUID() }));
