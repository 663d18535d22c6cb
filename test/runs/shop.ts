import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { context, get, task } from "heddle";

export const label = task("label", (id) => (console.log(`printing ${id}`), `L-${id}`));
/** It fails until the file `gate` is there. */
export const ship = task("ship", async ({ id, gate }) => {
  const printed = await get(label.remote(id));
  if (!existsSync(gate)) throw new Error(`The carrier <b>refused</b> parcel ${id}`, { cause: new Error("HTTP 503") });
  return printed;
});
export const linger = task("linger", () => sleep(3_600_000, undefined, { signal: context().signal }));
export const reveal = task("reveal", () => ({ note: `the key is ${process.env.SHOP_KEY}` }));
