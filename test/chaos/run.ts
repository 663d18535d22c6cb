import { setTimeout as sleep } from "node:timers/promises";
import { clusterStatus } from "../../src/replica/status.js";
import { S3Blobs } from "../../src/store/s3.js";
import { strayKeys } from "../support/stray-keys.js";
import { FAULTS } from "./faults.js";
import { Member, PATIENCE } from "./members.js";
import { seeded } from "./random.js";
import { Rig, until } from "./rig.js";

const MEMBERS = { replica: 2, node: 2, driver: 2 };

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
  await until(what, async () => (left = await list()).length === 0, 60_000).catch(() => {
    throw new Error(`There are still ${what}: ${JSON.stringify(left.slice(0, 20))}`);
  });
}

async function listBlobs({ s3 }) {
  const store = await S3Blobs.open(s3);
  const keys = [];
  for await (const page of store.list("")) keys.push(...page.map(({ key }) => key));
  store.close();
  return keys;
}

/** Lets the jobs end, and then everything else, checking at each stage that nothing is left. */
async function windDown({ rig, members, tally }) {
  const { settings } = rig;
  const retire = async (role, signal) => {
    for (const member of members.filter((each) => each.role === role)) {
      member.retire();
      if (!signal) continue;
      member.doomed = true;
      member.command.signal(signal);
    }
    await until(`each ${role} to end`, () => members.every((each) => each.role !== role || each.command.hasEnded));
  };
  await retire("driver");
  await untilNone("jobs", async () => (await clusterStatus(settings)).jobs);
  const check = rig.heddle(["check", "--json"]);
  await check.ended;
  const { breaches, tasks, objects } = JSON.parse(check.stdout.join("\n"));
  tally.problems.push(...breaches);
  if (tasks + objects > 0) tally.problems.push(`${tasks} tasks and ${objects} objects have outlived their jobs.`);

  await retire("node", "SIGTERM");
  await untilNone("nodes", async () => (await clusterStatus(settings)).nodes);
  // An upload may land long after its sender was given up. A new holder does the periodic sweep for those at once.
  await retire("replica", "SIGTERM");
  await rig.daemon(["scheduler"]);
  await untilNone("blobs", () => listBlobs(settings));
  await untilNone("keys", () => strayKeys(rig.client, settings.cluster));
}

export async function runChaos(seed, duration) {
  // With everysec, a Redis whose disk is busy answers before it writes, and kill -9 is then a rollback.
  const rig = await Rig.start({ appendfsync: "always" });
  const tally = { faults: {}, jobs: 0, checked: 0, lost: [], problems: [] };
  const run = { seed, rig, tally, members: [], broken: new Set(), log: [] };
  try {
    for (const [role, count] of Object.entries(MEMBERS))
      for (let number = 1; number <= count; number++)
        run.members.push(await Member.start(run, role, `${role}-${number}`));
    await until("the cluster to start", () => run.members.every(({ isReady }) => isReady));
    await breakThings(run, duration);
    await windDown(run);
  } catch (error) {
    tally.problems.push(error.message);
  }
  for (const member of run.members) {
    member.retire();
    member.doomed = true;
  }
  await rig.stop();
  await Promise.all(run.members.map(({ done }) => done));
  for (const proxy of run.members.flatMap(({ proxies }) => Object.values(proxies))) proxy.close();
  const outputs = rig.commands.flatMap(({ pid, stdout, stderr }) => [`== ${pid}`, ...stdout, ...stderr]);
  return { ...tally, output: [...run.log, ...outputs].join("\n") };
}
