// Producers, a schedule, a sweep, tenants and targets, and what is checked of them outside heddle.
import { fileURLToPath } from "node:url";
import { startWitness } from "../support/bed/witness.js";
import { LIMITS, TICK_SECONDS } from "./limits.js";
import { until } from "../support/rig.js";

const fileOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const DEPLOYMENTS = {
  web: ["--queue", "root.web"],
  metered: ["--queue", "root.metered"],
  wide: ["--queue", "root.web", "--partition", "default,east"],
};

export const applyTenants = (cluster) => cluster.operate("config", "apply", fileOf("queues.yaml"));

/** Gives a function that ends it all once the faults are mended, and adds its findings to the tally. */
export async function startOutside({ cluster, tally }) {
  const witness = await startWitness(cluster, "witness");
  const address = JSON.stringify(witness.address);
  const began = Date.now();
  await Promise.all([
    cluster.operate("run", fileOf("standing.ts"), "make", address),
    ...Object.entries(DEPLOYMENTS).map(([name, flags]) =>
      cluster.operate("deploy", fileOf("deployed.ts"), "--name", name, ...flags),
    ),
  ]);
  const producer = cluster.node("producer", ["--import", "tsx", fileOf("producer.ts"), address]);
  await until("the first visits", () => Object.keys(LIMITS).every((name) => witness.arrivals(name).length > 0));
  const countTicks = () => new Set(witness.arrivals("tick").map(({ taskId }) => taskId)).size;

  return async () => {
    const ticksSoFar = countTicks();
    const { code, stdout, stderr } = await producer.kill("SIGTERM");
    if (code !== 0) throw new Error(`The producer ended with ${code}: ${stderr}`);
    const { confirmed, lost } = JSON.parse(stdout);
    tally.confirmed = confirmed;
    tally.lost.push(...lost);
    await until("the schedule to go on", () => countTicks() > ticksSoFar);
    await cluster.operate("run", fileOf("standing.ts"), "remove");
    await Promise.all(Object.keys(DEPLOYMENTS).map((name) => cluster.operate("deploy", "--name", name, "--remove")));

    tally.ticks = countTicks();
    const due = Math.ceil((Date.now() - began) / 1000 / TICK_SECONDS);
    if (tally.ticks > due) tally.problems.push(`The schedule has fired ${tally.ticks} times in ${due} ticks.`);
    for (const [name, limit] of Object.entries(LIMITS)) {
      const peak = witness.peak(name);
      tally.visits[name] = { count: witness.arrivals(name).length, peak, limit };
      if (peak > limit) tally.problems.push(`"${name}" has had ${peak} visits at once, and its limit is ${limit}.`);
    }
  };
}
