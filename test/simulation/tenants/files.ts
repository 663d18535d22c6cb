// Random tenant files. They are written as JSON, which is YAML too.
import { PARTITION } from "../model/store.js";

export const USERS = ["ann", "bob", "cy"];
export const GROUPS = ["staff", "guests"];
/** `root.pool` has only the queues that rules make. */
export const LEAVES = ["root.default", "root.org.a", "root.org.b", "root.old", "root.pool.x", "root.pool.y"];

/** Any program can finish within the roomy maxima, as it can on the first node alone. */
const ROOMY = [2000, 2000, 3000];
const TIGHT = [500, 1000, 1000, 1500, 2000];

const vcore = (amount) => ({ vcore: `${amount}m` });

function propertiesOf(random) {
  const sometimes = (key, values) => random.chance(0.2) && { [key]: random.pick(values) };
  return {
    "preemption.delay": random.pick(["1ms", "1ms", "100ms", "1s"]),
    "quota.preemption.delay": random.pick(["1ms", "1ms", "400ms"]),
    ...sometimes("preemption.policy", ["fence", "disabled"]),
    ...sometimes("application.sort.policy", ["fifo", "fair"]),
    ...sometimes("application.sort.priority", ["disabled"]),
    ...sometimes("priority.policy", ["fence"]),
    ...sometimes("priority.offset", ["-1", "2"]),
  };
}

function termsOf(random, maxima, guarantees) {
  const max = random.chance(0.75) ? random.pick(maxima) : undefined;
  const guaranteed = Math.min(random.pick(guarantees), max ?? Infinity);
  return {
    resources: {
      ...(max && { max: { ...vcore(max), ...(random.chance(0.3) && { memory: 1000 }) } }),
      ...(guaranteed > 0 && { guaranteed: vcore(guaranteed) }),
    },
    maxapplications: random.pick([0, 0, 1, 2]),
    properties: propertiesOf(random),
  };
}

function limitsOf(random, maxima) {
  const amounts = () => ({ maxresources: vcore(random.pick(maxima)), maxapplications: random.pick([0, 0, 1, 2]) });
  const names = [{ users: ["ann"] }, { groups: ["staff"] }, { users: ["*"] }];
  return names.filter(() => random.chance(0.25)).map((who) => ({ ...who, ...amounts() }));
}

function organisation(random, maxima) {
  const max = random.pick([undefined, Math.max(...maxima)]);
  const leaf = (name) => ({ name, ...termsOf(random, maxima, [0, 500, 1000, 1000]) });
  return {
    name: "org",
    resources: { ...(max && { max: vcore(max) }), ...(random.chance(0.5) && { guaranteed: vcore(2000) }) },
    properties: propertiesOf(random),
    limits: limitsOf(random, maxima),
    queues: [leaf("a"), leaf("b")],
  };
}

/**
 * A queue that is dynamic or removed keeps its maxima whatever a later file says. So those of `pool` and `old` are
 * always roomy, and a file that `isLast` has all the other queues.
 */
export function generateFile(random, isFirst, isLast) {
  // Work that has begun under roomy maxima is then caught by tight ones.
  const maxima = isLast || random.chance(isFirst ? 0.65 : 0.05) ? ROOMY : TIGHT;
  const guarantees = [0, 1000, 2000];
  const lasting = [{ name: "default", ...termsOf(random, maxima, guarantees) }, organisation(random, maxima)];
  const passing = [
    { name: "old", ...termsOf(random, ROOMY, guarantees) },
    { name: "pool", parent: true, childtemplate: termsOf(random, ROOMY, guarantees) },
  ];
  const queues = [...lasting.filter(() => isLast || random.chance(0.9)), ...passing.filter(() => random.chance(0.7))];
  const byUser = { name: "user", create: true, parent: { name: "fixed", value: "root.pool" } };
  const root = { name: "root", parent: true, submitacl: random.chance(0.9) ? "*" : "ann,bob staff", queues };
  const partition = {
    name: isLast || random.chance(0.97) ? PARTITION : "elsewhere",
    queues: [{ ...root, limits: random.chance(0.3) ? [{ groups: ["guests"], maxapplications: 1 }] : [] }],
    placementrules: [{ name: "provided", create: random.chance(0.7) }, ...(random.chance(0.5) ? [byUser] : [])],
    preemption: { enabled: random.chance(0.9), quotapreemptionenabled: random.chance(0.85) },
    nodesortpolicy: { type: random.pick(["fair", "binpacking"]) },
  };
  return JSON.stringify({ partitions: [partition] }, null, 1);
}
