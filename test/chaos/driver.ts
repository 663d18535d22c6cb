// One job of a chaos run. It prints a line of JSON for each workload, and for whatever ends it early.
import { isDeepStrictEqual } from "node:util";
import { ConnectionError, main } from "heddle";
import { seeded } from "./random.js";
import { WORKLOADS } from "./workloads.js";

const ROUNDS = 3;
const tell = (line) => console.log(JSON.stringify(line));

await main(
  async () => {
    const below = seeded(process.argv[2]);
    tell({ connected: true });
    for (let round = 0; round < ROUNDS; round++) {
      for (const [name, workload] of Object.entries(WORKLOADS)) {
        try {
          const pairs = await workload(below);
          const wrong = pairs.filter(([result, wanted]) => !isDeepStrictEqual(result, wanted));
          tell({
            checked: pairs.length,
            lost: wrong.map(([result, wanted]) => `${name} gave ${result}, not ${wanted}`),
          });
        } catch (error) {
          // The job itself is over, and whoever started it knows whether there was a reason.
          if (error instanceof ConnectionError || /program has disconnected/.test(error.message)) throw error;
          tell({ checked: 1, lost: [`${name} failed: ${error}`] });
        }
      }
    }
  },
  { queue: "root.drivers" },
);
