// The ways in which things break. Each lasts `millis`, mends what it broke, and gives false if it found no victim.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

/** Half the time the replica that matters, the holder. */
async function pick({ members, cluster }, role, dice) {
  const ready = members.filter((member) => member.role === role && member.isReady && !member.doomed);
  const holder = role === "replica" && dice % 2 === 0 && (await Promise.race([cluster.holder(), sleep(100)]));
  return ready.find(({ command }) => command === holder) ?? ready[(dice >> 1) % ready.length];
}

const ofMember = (role, strike) => async (run, dice, millis) => {
  const member = await pick(run, role, dice);
  if (member) await strike(member, millis, run);
  return member !== undefined;
};

const end = (signal) => async (member) => {
  member.doomed = true;
  await member.command.kill(signal);
};

async function freeze(member, millis) {
  const { command } = member;
  member.silenced += millis;
  command.signal("SIGSTOP");
  await sleep(millis);
  command.signal("SIGCONT");
}

async function during(millis, mend) {
  await sleep(millis);
  mend();
}

/** From all but the witness, which a task must be able to reach when it should not. */
function cutOff({ cluster }, host, millis) {
  const others = Object.values(cluster.hosts).filter((other) => other !== host && other !== cluster.hosts.witness);
  return during(millis, cluster.network.cut(host, others));
}

function isolate(member, millis, run) {
  member.silenced += millis;
  return cutOff(run, member.host, millis);
}

function cutFromRedis(member, millis, { cluster }) {
  member.silenced += millis;
  return during(millis, cluster.network.cut(member.host, [cluster.hosts.redis]));
}

function delay(member, millis, { cluster }) {
  member.silenced += millis;
  return during(millis, cluster.network.delay(member.host, 200));
}

function signal(pid, name) {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

const ofExecutor = (name) => async (run, dice, millis) => {
  const nodes = run.members.filter(({ role, isReady }) => role === "node" && isReady).map(({ command }) => command.pid);
  const pids = execFileSync("ps", ["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes("executor.js"))
    .map((line) => line.trim().split(/\s+/).map(Number))
    .flatMap(([pid, parent]) => (nodes.includes(parent) ? [pid] : []));
  const pid = pids[dice % pids.length];
  if (!pid || !signal(pid, name)) return false;
  if (name === "SIGSTOP") await sleep(millis).then(() => signal(pid, "SIGCONT"));
  return true;
};

/** One fault at a time, so that a restart never meets a server that is stopped or starting. */
const ofService = (name, strike) => async (run, _, millis) => {
  if (run.broken.has(name)) return false;
  run.broken.add(name);
  await strike(run.cluster.services[name], millis / 2, run).finally(() => run.broken.delete(name));
  return true;
};

function serviceFaults(name) {
  return {
    [`${name} kill -9`]: ofService(name, async (service, millis) => {
      await service.kill("SIGKILL");
      await sleep(millis);
      await service.restart();
    }),
    [`${name} SIGSTOP`]: ofService(name, async (service, millis) => {
      await service.kill("SIGSTOP");
      await sleep(2 * millis);
      await service.kill("SIGCONT");
    }),
    [`${name} cut`]: ofService(name, ({ host }, millis, run) => cutOff(run, host, 2 * millis)),
  };
}

function memberFaults(role) {
  return {
    [`${role} kill -9`]: ofMember(role, end("SIGKILL")),
    [`${role} SIGTERM`]: ofMember(role, end("SIGTERM")),
    [`${role} SIGSTOP`]: ofMember(role, freeze),
    [`${role} cut`]: ofMember(role, isolate),
    [`${role} cut from redis`]: ofMember(role, cutFromRedis),
    [`${role} delay`]: ofMember(role, delay),
  };
}

export const FAULTS = {
  ...memberFaults("replica"),
  ...memberFaults("node"),
  ...memberFaults("driver"),
  "executor kill -9": ofExecutor("SIGKILL"),
  "executor SIGSTOP": ofExecutor("SIGSTOP"),
  ...serviceFaults("redis"),
  ...serviceFaults("s3"),
  ...serviceFaults("amqp"),
  "producer cut": (run, _, millis) => cutOff(run, run.cluster.hosts.producer, millis).then(() => true),
};
