import { setTimeout as sleep } from "node:timers/promises";
import { task } from "heddle";

/** It takes no CPU, so a round trip measures the scheduler and not the wait for room. */
export const echo = task("echo", (value: number) => value, { cpu: 0 });
export const tiny = echo.options({ cpu: 1 });
export const linger = task("linger", () => sleep(3_600_000));
export const make = task("make", (size: number, fill: number) => new Uint8Array(size).fill(fill));
export const invert = task("invert", (bytes: Uint8Array) => {
  for (const at of [0, bytes.length - 1]) bytes[at] = 255 - (bytes[at] as number);
  return bytes;
});
