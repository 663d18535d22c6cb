// What the targets see: attempts that begin and end on the nodes, each under the terms at which it was assigned.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { checkOrphans } from "./orphans.js";
import { PATHS } from "./requests.js";
import { lineTo, standingOf, sweepsIn, Tree } from "./tree.js";
import { checkNoneWaits } from "./waiting.js";

const TARGET_OPS = ["setTarget", "removeTarget", "applyTargets"];

export class Meter {
  /** By attempt: for each path that it works on or below, what it takes and what was allowed there. */
  readonly grants = new Map();
  tree;
  /** As of the last commit. */
  indexed = [];
  private store;
  private commits = 0;
  /** By path, the commit that last changed its rate. Starts under different rates are not compared. */
  private readonly eras = new Map();
  private readonly running = new Set();
  private readonly starts = [];
  /** The sweeps and units on which a run has succeeded. */
  private readonly successes = new Set();

  constructor(private readonly world) {}

  /** `bodies` are the inputs that the step has handled. */
  checkStep(tables, { letters, wakeAt }, bodies, singly) {
    const { world } = this;
    const ops = bodies.flatMap(({ messages }) => messages ?? []).flatMap(({ body }) => body?.op ?? []);
    const changes = ops.filter((op) => TARGET_OPS.includes(op)).length;
    // Such a step may have acted on settings that no commit shows.
    const isBlurred = changes > 1 || (singly && ops.length > 0);
    this.commits++;
    if (changes > 0 || this.store !== world.store) this.readTree(isBlurred);
    for (const order of letters.flatMap(({ frame }) => frame.orders ?? [])) {
      for (const assignment of order.spec?.targeting ? order.assignments : [])
        if (!this.grants.has(assignment.attempt)) this.grant(tables, order.spec.targeting, assignment, isBlurred);
    }
    if (wakeAt > world.clock.now) {
      checkNoneWaits(world, tables, this);
      checkOrphans(world, tables, this.tree);
    }
    const { targets, waitQueues, replicas, patterns } = tables.targetIndex;
    this.indexed = [targets, waitQueues, replicas, patterns].flatMap((index) => [...index.keys()]);
  }

  private readTree(isBlurred) {
    const earlier = this.tree;
    this.tree = new Tree((this.store = this.world.store));
    for (const path of PATHS) {
      const isSame = !isBlurred && isDeepStrictEqual(earlier?.at(path).rate, this.tree.at(path).rate);
      if (!isSame) this.eras.set(path, this.commits);
    }
  }

  private grant(tables, targeting, { attempt, task, charged }, isBlurred) {
    const { tree, store, commits } = this;
    const paths = [...new Set(charged.targets.flatMap(lineTo))];
    const termsOn = (path) => {
      if (!isBlurred)
        return { ...tree.at(path), era: this.eras.get(path), demand: tree.demandOn(path, targeting.uses) };
      const demand = new Map(new Map(tables.attempts.get(attempt)?.charge.amounts).get(path));
      return { limits: new Map(), rate: null, demand };
    };
    const unit = store.row("runs", task)?.[2];
    const on = new Map(paths.map((path) => [path, termsOn(path)]));
    this.grants.set(attempt, { commit: commits, store, on, work: `${targeting.sweep} ${unit}` });
    if (isBlurred) return;
    for (const [index, path] of charged.targets.entries()) {
      assert.ok(tree.isEnabled(path), `Task ${task} was given the disabled target ${path}.`);
      if (targeting.sweep) this.checkRun(targeting.sweep, unit, path);
      else assert.ok(tree.choices(targeting.names[index]).includes(path), `Task ${task} did not ask for ${path}.`);
    }
  }

  private checkRun(key, unit, path) {
    const { world, tree } = this;
    const sweep = sweepsIn(world.store).find((each) => each.key === key);
    const isWanted = sweep && !sweep.terms.paused && tree.selectedBy(sweep).includes(path);
    assert.ok(
      isWanted && tree.unitOf(path) === unit,
      `Sweep ${sweep?.id} runs on ${path}, which it should leave alone.`,
    );
    assert.equal(standingOf(world, sweep, unit), "due", `Sweep ${sweep.id} runs on ${unit} out of turn.`);
    world.count(`runs under ${world.store.row("sweepRules", "rules")?.[0]}`);
    if (sweep.after.length > 0) world.count("runs after another sweep");
  }

  /** Its function is called. The core cannot answer for a node that it has given up, or across a rollback. */
  begin(attempt) {
    const { store, clock } = this.world;
    const isVouchedFor = ({ id, node }) =>
      node.alive && store.row("nodes", node.id) && this.grants.get(id).store === store;
    if (!isVouchedFor(attempt)) return;
    const grant = this.grants.get(attempt.id);
    this.running.add(attempt);
    this.starts.push({ ...grant, at: clock.now });
    const running = [...this.running].filter(isVouchedFor).map(({ id }) => this.grants.get(id));
    for (const [path, terms] of grant.on) {
      this.checkLimits(
        path,
        running.filter(({ on }) => on.has(path)),
      );
      if (terms.rate) this.checkRate(path, terms);
    }
  }

  end(attempt) {
    this.running.delete(attempt);
  }

  succeed(attempt) {
    this.successes.add(this.grants.get(attempt.id).work);
  }

  /** All the others were there when the latest was assigned, so its limits hold for them together. */
  private checkLimits(path, grants) {
    const latest = grants.reduce((a, b) => (b.commit > a.commit ? b : a));
    for (const [name, limit] of latest.on.get(path).limits) {
      const used = grants.reduce((sum, { on }) => sum + (on.get(path).demand.get(name) ?? 0), 0);
      assert.ok(used <= limit, `Target ${path} is above its limit of ${name}.`);
      if (used === limit && grants.length > 1) this.world.count(`target limits reached: ${name}`);
    }
  }

  private checkRate(path, { rate, era }) {
    const { world } = this;
    const { length } = this.starts.filter(
      ({ at, on, store }) => at > world.clock.now - rate.per && on.get(path)?.era === era && store === world.store,
    );
    assert.ok(length <= rate.max, `Target ${path} is above its rate.`);
    if (length === rate.max && length > 1) world.count("rates reached");
  }

  /** Call once the sweeps have ended. */
  checkProgress() {
    const { world, tree } = this;
    for (const sweep of sweepsIn(world.store)) {
      for (const unit of new Set(tree.selectedBy(sweep).map((path) => tree.unitOf(path)))) {
        const standing = standingOf(world, sweep, unit);
        const isEarned = standing !== "done" || this.successes.has(`${sweep.key} ${unit}`);
        assert.ok(isEarned, `Sweep ${sweep.id} is done on ${unit}, where no run has succeeded.`);
        world.count(`units ${standing}`);
      }
    }
  }
}
