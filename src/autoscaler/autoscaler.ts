// Carries out the plan, and follows each node from its start command to its stop command.
import { randomBytes } from "node:crypto";
import type { Inspector } from "../http/inspect/inspector.js";
import { messageOf } from "../protocol/errors.js";
import { type Millis, NAME_PATTERN } from "../protocol/ids.js";
import type { NodeCommand } from "../protocol/messages.js";
import { formatAmount, plainAmount } from "../protocol/resources.js";
import { formatDuration } from "../protocol/units.js";
import type { Lease } from "../store/lease.js";
import type { Log } from "../support/log.js";
import { pause } from "../support/time.js";
import type { Machines } from "./machines.js";
import { DEFAULT_START_TIMEOUT, type NodeType, type Scaling, TYPE_LABEL } from "./node-types.js";
import { type NodeView, plan } from "./plan.js";
import type { Entry, Roster } from "./roster.js";

const FIRST_BACKOFF: Millis = 2000;
const LONGEST_BACKOFF: Millis = 300_000;
/** How long a node that has dropped out may take to join again. */
const REJOIN_TIMEOUT: Millis = 30_000;
/** Before each try of a stop command. */
const STOP_DELAYS: Millis[] = [0, 1000, 5000, 30_000];
const STARTS_PER_ROUND = 16;
const REMEMBERED_WARNINGS = 1000;

export interface AutoscalerContext {
  partition: string;
  scaling: Scaling;
  inspector: Inspector;
  machines: Machines;
  log: Log;
}

/** What a type promises and its node lacks. */
function shortfallOf({ amounts, labels }: NodeType, node: NodeView): string[] {
  return [
    ...amounts
      .filter(([name, amount]) => (node.resources[name]?.total ?? 0) < plainAmount(name, amount))
      .map((amount) => formatAmount(...amount)),
    ...labels.filter(([name, value]) => node.labels[name] !== value).map(([name]) => `the label ${name}`),
  ];
}

/** One term of the autoscaler's lock. */
export class Autoscaler {
  private readonly backoffs = new Map<string, { wait: Millis; until: Millis }>();
  private readonly stopping = new Set<string>();
  private readonly said = new Set<string>();
  /** No node can join while there is no scheduler, so timeouts count from when it has been answering. */
  private answeredSince: Millis | undefined;

  constructor(
    private readonly on: AutoscalerContext,
    private readonly lease: Lease,
    readonly roster: Roster,
  ) {}

  async round(): Promise<void> {
    const { inspector, partition, scaling } = this.on;
    const demand = await inspector.ask(partition, { op: "demand" }, null).catch((error: unknown) => {
      this.answeredSince = undefined;
      throw error;
    });
    this.answeredSince ??= this.lease.now();
    const nodes = new Map(demand.nodes.map((node) => [node.name, node]));
    await this.adopt(demand.nodes);
    for (const entry of this.active()) await this.follow(entry, nodes.get(entry.name));

    const members = [...this.roster.entries.values()];
    const failing = [...this.backoffs].filter(([, { until }]) => until > this.lease.now()).map(([type]) => type);
    const { start, stop, unfit } = plan(scaling, demand, members, new Set(failing));
    for (const what of scaling.max > 0 ? unfit : []) this.sayUnfit(what);
    for (const entry of this.active()) {
      const node = nodes.get(entry.name);
      if (node) await (stop.includes(entry.name) ? this.retire(entry, node) : this.keep(entry));
    }
    for (const type of start.slice(0, STARTS_PER_ROUND)) await this.start(this.typeOf(type) as NodeType);
  }

  private active(): Entry[] {
    return [...this.roster.entries.values()].filter(({ name }) => !this.stopping.has(name));
  }

  private typeOf(name: string): NodeType | undefined {
    return this.on.scaling.types.find((type) => type.name === name);
  }

  /** Commands go by name, so one that another node shares is left alone. Names go into commands, so they must be plain. */
  private async adopt(nodes: NodeView[]): Promise<void> {
    const others = new Set(nodes.filter(({ labels }) => !labels[TYPE_LABEL]).map(({ name }) => name));
    for (const { name, labels, state } of nodes) {
      const type = labels[TYPE_LABEL] ?? "";
      if (others.has(name) || this.roster.entries.has(name) || state === "draining") continue;
      if (!NAME_PATTERN.test(type) || !/^\w[\w.-]*$/.test(name)) continue;
      await this.roster.set({ name, type }, "running");
      this.on.log.info(`Node ${name} has the label ${TYPE_LABEL}, so it counts as one of type ${type}.`);
    }
  }

  private async follow(entry: Entry, node: NodeView | undefined): Promise<void> {
    const { machines, log } = this.on;
    const { name, phase } = entry;
    if (node) {
      if (phase === "starting") this.onJoined(entry, node);
      // Something has started it again, or an operator has opened it.
      const isBack = phase === "leaving" && node.state === "alive";
      if (phase === "starting" || phase === "lost" || isBack) await this.roster.set(entry, "running");
      return;
    }
    if (phase === "running") return this.roster.set(entry, "lost");
    const waited = this.lease.now() - Math.max(entry.since, this.answeredSince ?? 0);
    const timeout = this.typeOf(entry.type)?.startTimeout ?? DEFAULT_START_TIMEOUT;
    const failure = machines.failureOf(name);
    if (phase === "starting") {
      if (!failure && waited < timeout) return;
      const late = `Node ${name} did not join in ${formatDuration(timeout)}: check that its command passes {flags} and the cluster's settings, or raise startTimeout.`;
      this.backOff(entry, failure ? `The start of node ${name} ${failure}` : late + machines.outputOf(name));
    } else if (phase === "lost") {
      if (!failure && waited < Math.min(timeout, REJOIN_TIMEOUT)) return;
      log.warn(`Node ${name} is lost${failure ? `: it ${failure}` : "."}`);
    }
    await this.roster.set(entry, "leaving");
    this.stopping.add(name);
    void this.stop(entry)
      .catch((error: unknown) => log.warn(`The stop of node ${name} will be tried again. ${messageOf(error)}`))
      .finally(() => this.stopping.delete(name));
  }

  private onJoined(entry: Entry, node: NodeView): void {
    const type = this.typeOf(entry.type);
    const lacks = type ? shortfallOf(type, node) : [];
    if (lacks.length > 0)
      return this.backOff(entry, `Node ${entry.name} has joined without ${lacks.join(", ")}: pass it {flags}.`);
    this.backoffs.delete(entry.type);
    this.on.log.info(`Node ${entry.name} has joined.`);
  }

  /** Nodes that were started together and fail together count once. */
  private backOff({ type, since }: Entry, why: string): void {
    const last = this.backoffs.get(type);
    const wait = !last ? FIRST_BACKOFF : Math.min(LONGEST_BACKOFF, last.wait * (since < last.until ? 1 : 2));
    this.backoffs.set(type, { wait, until: this.lease.now() + wait });
    this.on.log.warn(`No node of type ${type} is started for ${formatDuration(wait)}. ${why}`);
  }

  private async start(type: NodeType): Promise<void> {
    const name = `${type.name}-${randomBytes(4).toString("hex")}`;
    await this.roster.set({ name, type: type.name }, "starting");
    this.on.log.info(`Starting node ${name}.`);
    this.on.machines.start(name, type);
  }

  /** It is told to leave only once it is seen both drained and idle: leaving would cut a long task short. */
  private async retire(entry: Entry, { state, idleFor }: NodeView): Promise<void> {
    if (state === "alive") {
      await this.roster.set(entry, "draining");
      this.on.log.info(`Draining node ${entry.name}.`);
      await this.tell(entry, { op: "drain", isDrained: true });
    } else if (idleFor !== null) {
      await this.tell(entry, { op: "decommission" });
      await this.roster.set(entry, "leaving");
    }
  }

  private async keep(entry: Entry): Promise<void> {
    // The order is lost if its node was given up and has joined again.
    if (entry.phase === "leaving") return this.tell(entry, { op: "decommission" });
    if (entry.phase !== "draining") return;
    await this.tell(entry, { op: "drain", isDrained: false });
    await this.roster.set(entry, "running");
    this.on.log.info(`Node ${entry.name} is needed again.`);
  }

  private async stop(entry: Entry): Promise<void> {
    const { machines, log, scaling } = this.on;
    const { name, type } = entry;
    let failure: string | null = null;
    for (const delay of STOP_DELAYS) {
      await pause(delay, this.lease.signal);
      if (this.lease.signal.aborted) return;
      failure = await machines.stop(name, type, this.typeOf(type)?.stop ?? scaling.stop);
      if (!failure) break;
      log.warn(`The stop of node ${name} ${failure}`);
    }
    // This has the scheduler forget the drain of a node that died.
    if (!failure) await this.tell(entry, { op: "decommission" });
    await this.roster.delete(name);
    machines.forget(name);
    if (failure) log.error(`Node ${name} is given up after ${STOP_DELAYS.length} tries: stop its machine yourself.`);
    else log.info(`Node ${name} has stopped.`);
  }

  private async tell({ name }: Entry, command: NodeCommand): Promise<void> {
    const { inspector, partition } = this.on;
    this.lease.signal.throwIfAborted();
    if (await inspector.source.ask(partition, (address) => ({ kind: "node", address, name, command }))) return;
    throw new Error(`No replica holds partition ${partition}.`);
  }

  private sayUnfit(what: string): void {
    if (this.said.has(what)) return;
    if (this.said.size === REMEMBERED_WARNINGS) this.said.delete(this.said.values().next().value as string);
    this.said.add(what);
    this.on.log.warn(`No node type fits ${what}. Declare a type that does, raise a max, or ask for less.`);
  }
}
