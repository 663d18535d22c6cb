import { randomUUID } from "node:crypto";
import { get, main } from "heddle";
import { inRow, sideBySide } from "./flows.js";
import { measure } from "./workloads.js";

// Under a key, as the other engines' runs are: each would outlast this program.
const terms = (): { key: string; ttl: string } => ({ key: randomUUID(), ttl: "1m" });

await main(() =>
  measure({
    inRow: async (steps) => get(await inRow.submit([steps], terms())),
    sideBySide: async (steps) => get(await sideBySide.submit([steps], terms())),
  }),
);
