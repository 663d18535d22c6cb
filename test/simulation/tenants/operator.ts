// Applies tenant files and gives orders about nodes. In the end it takes back whatever would keep a job from finishing.
import { parseTenantFile } from "../../../src/config/tenant-file/index.js";
import { generateFile, GROUPS, LEAVES, USERS } from "./files.js";

const ADDRESS = "operator";
const FOREIGN = "backup";

function chooseCommand(random) {
  return random.pick([
    { op: "drain", isDrained: true },
    { op: "drain", isDrained: false },
    { op: "resize", capacity: [["cpu", random.pick([500, 1000, 4000])]] },
    { op: "foreign", id: FOREIGN, amounts: [["cpu", random.pick([500, 1000, 5000])]] },
    { op: "decommission" },
  ]);
}

export class Operator {
  readonly hasFile;
  /** The most CPU that a node of each name has been given. */
  readonly grown = new Map();
  private latest = null;

  constructor(private readonly world) {
    this.hasFile = world.random.chance(0.8);
  }

  start() {
    const { random, clock } = this.world;
    const calm = random.pick([1500, 3000, 6000]);
    const sometime = (action) => clock.after(random.int(0, random.pick([600, calm])), action);
    if (this.hasFile) {
      // Jobs that come before the first file are taken into its queues.
      if (random.chance(0.85)) this.apply(false);
      for (let count = random.int(1, 4); count > 0; count--) sometime(() => this.apply(false));
    }
    for (let count = random.pick([0, 0, 2, 5]); count > 0; count--) sometime(() => this.meddle());
    clock.after(calm + 1, () => {
      if (this.hasFile) this.apply(true);
      this.relent();
    });
  }

  /** What a job says of itself. Without a file too, it may have a gang. */
  chooseTerms() {
    const { random } = this.world;
    const terms = { priority: random.pick([0, 0, 0, 1]) };
    if (random.chance(0.25)) {
      const demand = [["cpu", random.pick([500, 1000, 1000])]];
      const [timeout, style] = [random.pick([300, 4000, 4000]), random.pick(["hard", "soft"])];
      Object.assign(terms, { gang: { members: random.int(1, 3), demand, timeout, style } });
    }
    if (!this.hasFile) return terms;
    const queue = random.pick(LEAVES);
    const asked = random.chance(0.9) ? queue : null;
    return { ...terms, queue, asked, user: random.pick(USERS), groups: [random.pick(GROUPS)] };
  }

  private send(envelope) {
    if (!this.world.isClosing) this.world.network.submit(this, envelope);
  }

  private apply(isLast) {
    const serial = (this.latest?.serial ?? 0) + 1;
    const { partitions } = parseTenantFile(generateFile(this.world.random, serial === 1, isLast));
    this.send((this.latest = { kind: "config", serial, checksum: `file-${serial}`, partitions }));
  }

  private command(name, command) {
    this.send({ kind: "node", address: ADDRESS, name, command });
  }

  private meddle() {
    const { random, nodeCount } = this.world;
    const name = `node${random.int(0, nodeCount - 1)}`;
    const command = chooseCommand(random);
    if (command.op === "resize") this.grown.set(name, Math.max(this.grown.get(name) ?? 0, command.capacity[0][1]));
    this.command(name, command);
  }

  /** Again and again, since a message may be lost, overtaken or rolled back. */
  private relent() {
    const { store, nodes, clock } = this.world;
    if (this.latest && store.row("config", "config")?.[0] !== this.latest.serial) this.send(this.latest);
    for (const { profile } of nodes) {
      const { name } = profile;
      const [isDrained = null, capacity = [], foreign = []] = store.row("nodeSettings", name) ?? [];
      const own = profile.capacity.find(([resource]) => resource === "cpu");
      if (isDrained ?? profile.isDrained) this.command(name, { op: "drain", isDrained: false });
      if (capacity.some(([, cpu]) => cpu < own[1])) this.command(name, { op: "resize", capacity: [own] });
      if (foreign.length > 0) this.command(name, { op: "foreign", id: FOREIGN, amounts: [] });
    }
    clock.after(500, () => this.relent());
  }
}
