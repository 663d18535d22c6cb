import { createHash } from "node:crypto";

/** Gives a function that draws whole numbers below a limit, the same for the same seed. */
export function seeded(seed) {
  let draws = 0;
  return (limit) => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() % limit;
}
