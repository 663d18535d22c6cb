// Sets targets and sweeps, and changes them while work runs. Then it lets all work finish, and at last deletes them.
import { isDeepStrictEqual } from "node:util";
import { Driver } from "../model/driver.js";
import { KEEPING } from "../programs/targets.js";
import { Meter } from "./meter.js";
import { changeOf, ENTRIES, lastSettings, listOf, policyOf, set, sweepOf, SWEEPS } from "./requests.js";
import { standingOf, sweepsIn, Tree } from "./tree.js";

const LOOK_AGAIN = 300;

export class Keeper {
  readonly meter;
  /** Requests with their times, the earliest first. */
  readonly plan = [];
  private clerk = null;
  private isClearing = false;

  constructor(private readonly world) {
    this.meter = new Meter(world);
  }

  start() {
    const { random, clock } = this.world;
    const add = (at, request) => this.plan.push({ at: clock.now + at, request });
    add(0, listOf(random, "file", 0.9));
    add(0, policyOf(random));
    for (const name of SWEEPS.slice(0, random.pick([0, 1, 2, 2, 3]))) add(0, sweepOf(random, name));
    const span = random.pick([400, 1200, 2500]);
    // Few seeds have sweeps that run, so each goes through several policies.
    for (let at = 75; at < span; at *= 2) add(at, policyOf(random));
    for (let count = random.pick([0, 4, 8, 12]); count > 0; count--) {
      const at = random.int(50, span);
      changeOf(random).forEach((request, index) => add(at + index * random.pick([1, 40, 400]), request));
    }
    this.plan.sort((a, b) => a.at - b.at);
    this.attend();
  }

  clear() {
    this.isClearing = true;
  }

  /** A unit that is held waits for ever, since the sweep before it has failed there or leaves it out. */
  unfinished() {
    const { world } = this;
    if (this.plan.length + this.remedies().length > 0) return ["the changes of targets"];
    const tree = new Tree(world.store);
    return sweepsIn(world.store).flatMap((sweep) =>
      tree
        .selectedBy(sweep)
        .filter((path) => ["due", "backing off"].includes(standingOf(world, sweep, tree.unitOf(path))))
        .map((path) => `${sweep.id} on ${path}`),
    );
  }

  /** They follow from the store, since a request may be lost, late or rolled back. */
  private remedies() {
    const { store } = this.world;
    const sweeps = SWEEPS.map((name) => ({ name, row: store.row("sweeps", `root.default ${name}`) }));
    if (this.isClearing) {
      return [
        ...sweeps.flatMap(({ name, row }) => (row ? { op: "deleteSweep", name } : [])).reverse(),
        ...[...store.rows.get("targets").keys()].map((path) => ({ op: "removeTarget", path })),
      ];
    }
    const tree = new Tree(store);
    const isSet = (id) => {
      const [lists = [], own = {}, isOwn = false] = store.row("targets", id) ?? [];
      // Enabling leaves no mark where none is needed.
      const settings = { enabled: tree.at(id)?.enabled, ...own };
      return (isOwn || lists.length > 0) && isDeepStrictEqual(settings, { ...settings, ...lastSettings(id) });
    };
    return [
      ...ENTRIES.filter((id) => !isSet(id)).map((id) => set(id, lastSettings(id))),
      ...sweeps.flatMap(({ name, row }) =>
        row?.[2].paused ? { op: "changeSweep", name, terms: { paused: false } } : [],
      ),
    ];
  }

  private attend() {
    const { world, plan } = this;
    if (!this.clerk?.alive) {
      if (plan.length === 0) plan.push(...this.remedies().map((request) => ({ at: 0, request })));
      const terms = { priority: 0, queue: "root.default", isControlOnly: true };
      if (plan.length > 0) this.clerk = new Driver(world, "keeper", KEEPING, terms);
    }
    world.clock.after(LOOK_AGAIN, () => this.attend());
  }
}
