import { setTimeout as sleep } from "node:timers/promises";
import { task } from "heddle";

export const endless = task("endless", () => sleep(600_000));
