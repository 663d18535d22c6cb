import { DEFAULT_POLICY } from "../../src/state/policy.js";
import { Clock, START } from "./clock.js";
import { Network } from "./model/network.js";
import { Replica } from "./model/replica.js";
import { Store } from "./model/store.js";
import { Random } from "./random.js";
import { Keeper } from "./targets/keeper.js";
import { Operator } from "./tenants/operator.js";

/** Faults happen for this long, after which all work must come to an end. */
export const STORM = 6000;
/** Every so many seeds have targets and sweeps. */
export const TARGETS_EVERY = 8;

function choosePolicy(random, seed) {
  return {
    ...DEFAULT_POLICY,
    codeKeep: 0,
    heartbeat: 1000,
    algorithm: random.pick(["locality", "locality", "naive"]),
    // Small ones spread a cascade over many commits, where a reload can cut it.
    stepWeight: random.pick([600, 1500, 8000, DEFAULT_POLICY.stepWeight]),
    leastArchive: seed % 3 > 0 ? 1 : DEFAULT_POLICY.leastArchive,
    runKeep: { failed: 6000, other: 3000 },
    segmentRecords: seed % 2 > 0 ? 2 : DEFAULT_POLICY.segmentRecords,
    jobCredit: random.pick([300, DEFAULT_POLICY.jobCredit, DEFAULT_POLICY.jobCredit]),
    replyCredit: random.pick([1500, DEFAULT_POLICY.replyCredit, DEFAULT_POLICY.replyCredit]),
  };
}

/** The chance of each mishap, per message or per step. Each is absent from many seeds, so that none hides another. */
function chooseWeather(random) {
  return {
    drop: random.pick([0, 0, 0.02, 0.15]),
    double: random.pick([0, 0.05, 0.2]),
    delay: random.pick([0, 0.03, 0.2]),
    replicaDeath: random.pick([0, 0.01, 0.05, 0.2]),
  };
}

/** Everything in one run. */
export class World {
  readonly random;
  readonly policy;
  readonly weather;
  readonly replica;
  readonly operator;
  /** Null in the seeds that have no targets. */
  readonly keeper;
  producer = null;
  readonly clock = new Clock();
  readonly network = new Network(this);
  store = new Store();
  storeAwayUntil = 0;
  readonly blobs = new Map();
  /** The keys of those that were made to stay on their nodes. */
  readonly localBlobs = new Set();
  /** The archives whose report was committed. */
  readonly reported = new Set();
  readonly sites = new Map();
  /** What each object was when it was first read. */
  readonly delivered = new Map();
  /** The number of each topic's latest event, and how each task has ended according to those. */
  cursors = new Map();
  readonly ends = new Map();
  /** The calls that have begun on any actor, by task. */
  readonly calls = new Map();
  /** The tasks that have begun under each key. */
  readonly keyed = new Map();
  /** What the `kv` key that a queue's jobs compete for was first read as, by queue. */
  readonly elected = new Map();
  nodeCount = 0;
  /** As of the last commit. They are in no table. */
  reservations = 0;
  readonly counts = new Map();
  lives = 0;
  /** What has happened that excuses some errors. */
  hasLostWork = false;
  rolledBack = false;
  isClosing = false;
  private lastId = 0;

  constructor(
    seed,
    readonly trace,
  ) {
    this.random = new Random(seed);
    this.policy = choosePolicy(this.random, seed);
    this.weather = chooseWeather(this.random);
    this.replica = new Replica(this);
    this.operator = new Operator(this);
    this.keeper = seed % TARGETS_EVERY === 0 ? new Keeper(this) : null;
  }

  readonly nextId = () => ++this.lastId;

  get nodes() {
    return [...this.network.peers.values()].filter(({ profile }) => profile.role === "node");
  }

  get drivers() {
    return [...this.network.peers.values()].filter(({ profile }) => profile.role === "driver");
  }

  strikes(probability) {
    return probability > 0 && this.clock.now < START + STORM && this.random.chance(probability);
  }

  count(what, amount = 1) {
    this.counts.set(what, (this.counts.get(what) ?? 0) + amount);
  }
}
