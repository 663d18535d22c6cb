// The tasks that producers and the schedule call.
import { task } from "heddle";
import { visit } from "../support/bed/visit.js";

const OPTIONS = { cpu: 0.1, retries: Infinity, retryOn: true, backoff: { initial: 20, max: 200 } };

export const double = task("double", (number) => 2 * number, OPTIONS);

export const stay = task(
  "stay",
  async (number, witness, name, millis) => {
    await visit(witness, name, millis);
    return 2 * number;
  },
  OPTIONS,
);
