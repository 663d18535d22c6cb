// Tenant files, tenants' jobs and operators in a scenario.
import { parseTenantFile } from "../../../src/config/tenant-file/index.js";
import { PROTOCOL_VERSION } from "../../../src/protocol/messages.js";
import { statusOf } from "../../../src/features/inspect/status.js";
import { amounts, CODE, Driver, inline } from "./callers.js";
import { scenario } from "./scenario.js";

/** Applies a file of one partition, whose keys other than `name` are the text. */
export function configure(sim, text, { name = "p", serial = (sim.tables.config.get("config")?.serial ?? 0) + 1 } = {}) {
  const margin = /^\n*( *)/.exec(text)[1].length;
  const lines = text.split("\n").map((line) => `  ${line.slice(margin)}`);
  const { partitions } = parseTenantFile([`partitions:\n- name: ${name}`, ...lines].join("\n"));
  sim.deliver({ kind: "config", serial, checksum: `file-${serial}`, partitions });
}

/** The text of a root that everyone may use, over queues that are each a line of YAML. */
export function open(...queues) {
  return `queues: [{name: root, submitacl: "*", queues: [${queues.map((queue) => `{${queue}}`).join(", ")}]}]\n`;
}

/** A scenario with a tenant file and no job. `cpus` has a number for each of the nodes n1, n2 and so on. */
export function tenants(text, cpus = [4], options = {}) {
  const sim = scenario({ nodes: Object.fromEntries(cpus.map((cpu, i) => [`n${i + 1}`, { cpu }])), ...options });
  sim.driver.finish();
  configure(sim, text);
  return sim;
}

function hello(sim, asked, { tags = {}, gang = undefined, ...rest }) {
  const profile = { role: "driver", name: "job", priority: 0, asked, tags: Object.entries(tags), ...rest };
  const terms = gang && { timeout: 10_000, style: "hard", ...gang, demand: amounts(gang) };
  const peer = sim.peer({ ...profile, gang: terms });
  sim.deliver({ kind: "hello", protocol: PROTOCOL_VERSION, address: peer.address, profile: peer.profile });
  peer.id = peer.frames.find(({ type }) => type === "welcome")?.sender;
  return peer;
}

/** The driver of a job that asks for this queue. */
export function join(sim, asked, profile = {}) {
  const peer = hello(sim, asked, profile);
  if (peer.gone) throw new Error(peer.gone.message);
  peer.send({ type: "code", hash: CODE, blob: peer.blob(100).blob });
  return new Driver(peer, peer.id);
}

/** The queue that such a job is placed in, or else the text of its rejection. */
export function placement(sim, asked, profile = {}) {
  const peer = hello(sim, asked, profile);
  return peer.gone?.message ?? sim.tables.jobs.get(peer.id).profile.queue;
}

export function queueOf(sim, path) {
  return statusOf(sim.tables).queues.find((queue) => queue.path === path);
}

export function queuePaths(sim) {
  return statusOf(sim.tables).queues.map(({ path }) => path);
}

/** How many of each list of tasks a node has. */
export function running(sim, ...lists) {
  return lists.map((tasks) => sim.placed(tasks).length);
}

/** Ends, one by one, those of the tasks that a node has now. */
export function turnOver(sim, tasks, millis = 1000) {
  for (const task of sim.placed(tasks)) sim.finish(task, inline(), millis);
}

/** Those of the tasks that have been told to stop. */
export function victims(sim, tasks) {
  return sim.placed(tasks).filter((task) => sim.ordersFor(task, "stop").length > 0);
}

export function stopVictims(sim, tasks) {
  for (const task of victims(sim, tasks)) sim.fail(task, "stopped");
}

/** Gives how many nodes had that name. */
export function operate(sim, name, command) {
  const operator = sim.peer({});
  sim.deliver({ kind: "node", address: operator.address, name, command });
  return operator.frames[0].nodes;
}
