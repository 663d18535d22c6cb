// Random targets, sweeps, and changes of both.
import { SWEEP_POLICIES } from "../../../src/protocol/sweeps.js";

const HOSTS = ["h1", "h2"];
const DATABASES = ["h1/a", "h1/b", "h2/a", "h2/c"];
const REPLICAS = ["h1/r", "h2/r"];
const PATTERNS = ["*", "*/*", "h1/*", "api/*"];
/** What may have an entry. */
export const ENTRIES = [...HOSTS, ...DATABASES, ...REPLICAS, ...PATTERNS];
/** `r` is what replicas stand for, and only a pattern vouches for `api/key`. */
export const PATHS = [...HOSTS, ...DATABASES, ...REPLICAS, "r", "api", "api/key"];
/** Each comes only after earlier ones. */
export const SWEEPS = ["first", "second", "third"];

const amounts = (record) => Object.entries(record).map(([name, count]) => [name, 1000 * count]);

/** Gives each field with that chance. */
function someOf(random, chance, choices) {
  const fields = Object.entries(choices).filter(() => random.chance(chance));
  return Object.fromEntries(fields.map(([field, values]) => [field, random.pick(values)]));
}

function settingsFor(random, id) {
  return {
    ...(random.chance(0.7) && { limits: amounts({ concurrency: random.pick([1, 1, 2, 3]), io: random.int(3, 4) }) }),
    ...(REPLICAS.includes(id) && { replicaOf: "r" }),
    ...someOf(random, 0.2, {
      defaults: [amounts({ io: 1 }), amounts({ io: 2 })],
      rate: [1, 2, 3].map((max) => ({ max, per: 70 * max })),
      tags: [["new"]],
      killOrphansAfter: [0, 30, 300],
    }),
  };
}

export function listOf(random, source, share) {
  const list = ENTRIES.filter(() => random.chance(share)).map((id) => [id, settingsFor(random, id)]);
  return { op: "applyTargets", source, list };
}

/** Under these any call can run, one at a time. */
export function lastSettings(id) {
  const concurrency = HOSTS.includes(id) ? 2 : 1;
  return { enabled: true, limits: amounts({ concurrency, io: 4 }), ...(REPLICAS.includes(id) && { replicaOf: "r" }) };
}

export function set(path, settings, mustExist = false) {
  return { op: "setTarget", path, settings, mustExist };
}

export function targetingOf(random, count = random.pick([1, 1, 1, 2, 3])) {
  return {
    names: Array.from({ length: count }, () => random.pick([...DATABASES, "h1/a", "h1", "h2/r", "r", "r", "api/key"])),
    uses: random.chance(0.3) ? amounts({ io: random.int(1, 3) }) : [],
    killOrphansAfter: random.pick([null, null, null, 20]),
  };
}

function termsOf(random, name) {
  const earlier = SWEEPS.slice(0, SWEEPS.indexOf(name));
  return {
    ...someOf(random, 0.12, {
      allow: [null, ["h1"], ["r", "*/a"]],
      deny: [[], ["h2/*"], ["r"]],
      match: [null, "[ar]$"],
      tags: [[], ["new"]],
      fraction: [0.3, 0.7, 1],
    }),
    ...someOf(random, 0.5, { after: [earlier.slice(-1), earlier], priority: [1, 5], killOrphansAfter: [null, 0, 50] }),
    backoff: { waits: random.pick([[20], [0, 150]]), repeats: random.chance(0.3) },
  };
}

/** Whoever sends it adds the task. */
export function sweepOf(random, name) {
  return { op: "sweep", name, terms: { targets: random.pick(["*/*", "*/*", "h1/*", "*"]), ...termsOf(random, name) } };
}

export function policyOf(random) {
  return { op: "sweepPolicy", policy: random.pick(SWEEP_POLICIES) };
}

/** One request, or one and a later one that takes it back. */
export function changeOf(random) {
  const [path, name] = [random.pick(ENTRIES), random.pick(["first", ...SWEEPS])];
  const limits = amounts({ concurrency: random.int(0, 3), io: random.int(1, 4) });
  const change = (terms) => ({ op: "changeSweep", name, terms });
  return random.pick([
    () => [set(path, { limits }, true)],
    () => [set(path, { limits }), set(path, lastSettings(path))],
    () => [set(path, settingsFor(random, path))],
    () => [set(path, { rate: random.pick([null, { max: 1, per: 200 }]) })],
    () => [set(path, { enabled: false }), set(path, { enabled: true })],
    () => [set(random.pick(HOSTS), { enabled: false }), ...HOSTS.map((host) => set(host, { enabled: true }))],
    () => [set(random.pick([...REPLICAS, "h2/c"]), { replicaOf: random.pick(["r", null]) })],
    () => [{ op: "removeTarget", path }, set(path, settingsFor(random, path))],
    () => [listOf(random, random.pick(["file", "command"]), 0.7)],
    () => [sweepOf(random, name)],
    () => [change({ paused: true }), change({ paused: false })],
    () => [change(termsOf(random, name))],
    () => [random.pick([null, "h1/a", "h2/r"]), null].map((target) => ({ op: "forgive", name, target })),
    () => [{ op: "deleteSweep", name }, sweepOf(random, name)],
    () => [policyOf(random)],
  ])();
}
