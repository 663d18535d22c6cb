// Random programs. A body is a list of operations on numbered slots, each of which holds a ref.
import { OPERATIONS } from "./operations.js";
import { generateTargeted } from "./targets.js";

const DEEPEST = 3;
const CPU = (amount) => ({ demand: [["cpu", amount]] });
/** A waiting task keeps these, so only tasks that never wait ask for them: the rest would deadlock by design. */
const SCARCE = [
  { demand: [...CPU(1000).demand, ["gpu", 1000]] },
  { demand: [...CPU(500).demand, ["memory", 600]] },
  { ...CPU(1000), labels: [["zone", "a"]] },
];
const COMMON = [CPU(1000), CPU(1000), CPU(1000), CPU(1000), CPU(1000), CPU(500), CPU(2000), { demand: [] }];
const SHARED = { ...CPU(1000), concurrency: 3 };

/** The body that is being written. */
class Scope {
  readonly operations = [];
  /** Slots that have not been released. */
  live = [];
  private size = 0;

  constructor(
    readonly generator,
    readonly site,
    readonly depth,
    given,
  ) {
    this.grow(given);
  }

  get random() {
    return this.generator.random;
  }

  grow(count) {
    for (let i = 0; i < count; i++) this.live.push(this.size++);
  }

  /** Recent slots are likelier, which makes chains. */
  slot() {
    return this.random.pick(this.random.chance(0.6) ? this.live.slice(-2) : this.live);
  }

  slots(most) {
    return this.random.some(this.live, most).map(() => this.slot());
  }

  write(length) {
    const kinds = Object.entries(OPERATIONS).flatMap((entry) => Array(entry[1].weight).fill(entry));
    for (let i = 0; i < length; i++) {
      const [kind, { generate }] = this.random.pick(kinds);
      const operation = generate(this);
      if (operation) this.operations.push({ kind, id: this.generator.nextId(), ...operation });
    }
    const { hasTargets, code } = this.generator;
    if (hasTargets && length > 0 && this.random.chance(0.3))
      this.operations.push(generateTargeted(this.random, code, 2));
    return this.operations;
  }
}

class Generator {
  budget;
  /** In most programs nothing throws or is cancelled, so that values reach the end. */
  readonly trouble;
  /** The chance that a task has a `concurrency`. */
  private readonly sharing;

  constructor(
    readonly random,
    private readonly sites,
    readonly code,
    readonly nextId,
    readonly hasTargets,
  ) {
    this.budget = random.pick([6, 15, 30]);
    this.trouble = random.pick([0, 0.1, 0.3]);
    this.sharing = random.pick([0, 0, 0.7]);
  }

  /** A call site: one task with a body of its own. */
  site(scope, given, isPlain) {
    const { random } = this;
    const isLeaf = isPlain || scope.depth >= DEEPEST || random.chance(0.45);
    const millis = isPlain ? 2 : random.pick([0, 1, 3, 10, 80, 400]);
    const site = { id: this.nextId(), parent: scope.site, millis, keyed: !isPlain && random.chance(0.2) };
    this.sites.set(site.id, site);
    this.budget--;
    const body = new Scope(this, site, scope.depth + 1, given);
    site.operations = body.write(isLeaf ? 0 : random.int(1, 6));
    site.results = Array.from({ length: isPlain ? 1 : random.pick([1, 1, 1, 2, 3]) }, () =>
      body.live.length > 0 && random.chance(0.4)
        ? { alias: body.slot() }
        : { large: random.chance(0.25), refs: body.slots(2), circular: site.keyed && random.chance(0.3) },
    );
    site.spec = {
      name: millis > 50 ? "long" : "short",
      code: this.code,
      labels: [],
      ...(isPlain ? COMMON[0] : random.pick(isLeaf && random.chance(0.3) ? SCARCE : COMMON)),
      ...(random.chance(this.sharing) && SHARED),
      returns: site.results.length,
      retries: random.pick([0, 1, 2, 2]),
      retryOn: random.pick([false, true, ["Flaky", "TimeoutError"]]),
      backoff: { initial: random.pick([0, 10, 200]), max: 300 },
      timeout: null,
      priority: random.pick([0, 0, 0, 1]),
      readonly: false,
    };
    site.fault = isPlain ? null : this.fault(site);
    return site;
  }

  /** It strikes in the first `times` attempts, before operation `at`: either in all, or in few enough to pass. */
  private fault({ spec, operations }) {
    const { random } = this;
    const kind = random.pick(["throw", "crash", "timeout"]);
    const at = random.int(0, operations.length);
    if (random.chance(this.trouble / 2)) return { kind, at, times: Infinity };
    const isRetried = spec.retries > 0 && (kind === "crash" || spec.retryOn);
    return isRetried && random.chance(0.25) ? { kind, at, times: random.int(1, spec.retries) } : null;
  }
}

/** `sites` collects the call sites of all programs, by id, where the nodes find them. */
export function generateProgram({ random, sites, nextId, keeper }) {
  const generator = new Generator(random, sites, random.pick(["c0de", "c0ffee"]), nextId, keeper !== null);
  const scope = new Scope(generator, null, 0, 0);
  const operations = scope.write(random.int(4, 20));
  // Some drivers leave without reading all that they asked for.
  const unread = random.pick([0, 0, 0.5]);
  for (const slot of scope.live) if (!random.chance(unread)) operations.push({ kind: "get", slot });
  return { code: generator.code, operations };
}

/** A program that does nothing but retry keyed work, and leave work behind. */
export function generateShop({ random, sites, nextId }) {
  const scope = new Scope(new Generator(random, sites, "c0de", nextId, false), null, 0, 0);
  return {
    code: "c0de",
    operations: ["checkout", "outliving"].map((kind) => ({ kind, ...OPERATIONS[kind].generate(scope) })),
  };
}

/** A program that does nothing but compete for targets. */
export function generateTargetUser({ random, sites, nextId }) {
  const scope = new Scope(new Generator(random, sites, "c0de", nextId, true), null, 0, 0);
  const actor = { kind: "actor", ...OPERATIONS.actor.generate(scope) };
  return { code: "c0de", operations: random.shuffle([generateTargeted(random, "c0de", random.int(4, 10)), actor]) };
}
