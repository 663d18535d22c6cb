import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { INGRESS_GRACE } from "../../src/handlers/freeing.js";
import { uploaderOf } from "../../src/protocol/ids.js";
import { ingressTimeOf } from "../../src/protocol/submissions.js";
import { setTimeout as sleep } from "node:timers/promises";
import { BedCluster } from "../support/bed/cluster.js";
import { range } from "../support/range.js";
import { strayKeys } from "../support/stray-keys.js";
import { FAULTS } from "./faults.js";
import { Member, PATIENCE, SETTINGS } from "./members.js";
import { applyTenants, startOutside } from "./outside.js";
import { seeded } from "./random.js";
import { until } from "../support/rig.js";

/** With two partitions, one replica is a standby. */
const ROLES = { replica: 3, node: 3, driver: 2 };

/** The seed decides the faults, their order and their lengths. What they meet depends on the machine's timing. */
async function breakThings(run, duration) {
  const { tally, log } = run;
  const below = seeded(run.seed);
  const strikes = [];
  const deck = [];
  for (const deadline = Date.now() + duration; Date.now() < deadline; await sleep(500 + below(3000))) {
    // Dealt like cards, so that every kind comes up.
    if (deck.length === 0) deck.push(...Object.keys(FAULTS));
    const [kind] = deck.splice(below(deck.length), 1);
    const millis = below(3) === 0 ? PATIENCE + below(2000) : below(1500);
    log.push(`${Date.now()} ${kind}, ${millis} ms`);
    strikes.push(
      FAULTS[kind](run, below(2 ** 16), millis).then(
        (hit) => hit && (tally.faults[kind] = (tally.faults[kind] ?? 0) + 1),
        (error) => tally.problems.push(`The fault "${kind}" failed: ${error}`),
      ),
    );
  }
  let isMended = false;
  void Promise.all(strikes).then(() => (isMended = true));
  await until("the last faults to end", () => isMended);
}

async function untilNone(what, list) {
  let left = [];
  // A look may meet a cluster that is still recovering.
  const look = async () => (left = await list().catch((error) => [error.message]));
  await until(what, async () => (await look()).length === 0, 90_000).catch(() => {
    throw new Error(`There are still ${what}: ${JSON.stringify(left.slice(0, 20))}`);
  });
}

/** MinIO keeps a folder with this file for each object. */
async function listBlobs({ hosts }) {
  const files = readdirSync(join(hosts.s3.dir, "data", "heddle"), { recursive: true });
  return files.filter((file) => basename(file) === "xl.meta" && !file.includes("/.generations/")).map(dirname);
}

/** Lets the jobs end, and then everything else, checking at each stage that nothing is left. */
async function windDown({ cluster, members, tally }, endOutside) {
  const retire = async (role, signal) => {
    for (const member of members.filter((each) => each.role === role)) {
      member.retire();
      if (!signal) continue;
      member.doomed = true;
      member.command.signal(signal);
    }
    const haveEnded = () => members.every((each) => each.role !== role || each.command.hasEnded);
    await until(`each ${role} to end`, haveEnded, 240_000);
  };
  await Promise.all([retire("driver"), endOutside()]);
  await untilNone("jobs", async () => (await cluster.status()).jobs);
  const check = async () => JSON.parse((await cluster.heddle("operator", ["check", "--json"]).ended).stdout);
  tally.problems.push(...(await check()).breaches);
  // Cached results outlive their jobs by their ttl.
  await untilNone("rows", async () => {
    const counts = await check();
    return ["tasks", "objects", "blobs"].filter((kind) => counts[kind] > 0).map((kind) => `${counts[kind]} ${kind}`);
  });

  await retire("node", "SIGTERM");
  await untilNone("nodes", async () => (await cluster.status()).nodes);
  // An upload may land long after its sender was given up. A new holder does the periodic sweep for those at once.
  await retire("replica", "SIGTERM");
  await cluster.daemon("operator", ["scheduler"], SETTINGS);
  // What a replica uploaded as it died is swept only after a grace, which is longer than this run waits.
  const isDue = (key) => (ingressTimeOf(uploaderOf(key)) ?? 0) + INGRESS_GRACE < Date.now();
  // The records of runs are kept for weeks.
  const segments = () =>
    Promise.all(["default", "east"].map((name) => cluster.redis.hvals(`heddle:{${name}}:segments`)));
  await untilNone("blobs", async () => {
    const named = (await segments()).join();
    return (await listBlobs(cluster)).filter((key) => isDue(key) && !named.includes(key));
  });
  const isProducers = (key) => key.startsWith("heddle:chaos-answers:");
  await untilNone("keys", async () => (await strayKeys(cluster.redis, "heddle")).filter((key) => !isProducers(key)));
}

export async function runChaos(seed, duration) {
  const names = Object.entries(ROLES).flatMap(([role, count]) => range(count).map((at) => [role, `${role}-${at + 1}`]));
  const hosts = ["producer", "witness", ...names.map(([, name]) => name)];
  const cluster = await BedCluster.start({ hosts, services: ["redis", "s3", "amqp"] });
  const tally = { faults: {}, jobs: 0, checked: 0, confirmed: {}, ticks: 0, visits: {}, lost: [], problems: [] };
  const run = { seed, cluster, tally, members: [], broken: new Set(), log: [] };
  const start = (...roles) => {
    for (const [role, name] of names) if (roles.includes(role)) run.members.push(new Member(run, role, name));
    return until(`each ${roles[0]} to start`, () => run.members.every(({ isReady }) => isReady));
  };
  try {
    await start("replica", "node");
    await applyTenants(cluster);
    const endOutside = await startOutside(run);
    await start("driver");
    await breakThings(run, duration);
    await windDown(run, endOutside);
  } catch (error) {
    tally.problems.push(error.message);
  }
  for (const member of run.members) {
    member.retire();
    member.doomed = true;
  }
  await cluster.stop();
  await Promise.all(run.members.map(({ done }) => done));
  return { ...tally, output: [...run.log, cluster.output].join("\n") };
}
