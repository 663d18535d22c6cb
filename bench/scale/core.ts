// The real core with no store, under a thousand tenant queues, among nodes that end each task at once or never.
import assert from "node:assert/strict";
import { Core } from "../../src/core.js";
import type { Input } from "../../src/handlers/step.js";
import type { Frame } from "../../src/protocol/frames.js";
import type { Address, ObjectId, SenderId } from "../../src/protocol/ids.js";
import { PROTOCOL_VERSION, type Hello, type Message } from "../../src/protocol/messages.js";
import { parseTaskOptions } from "../../src/protocol/options.js";
import { ONE } from "../../src/protocol/resources.js";
import { parseTenantFile } from "../../src/config/tenant-file/index.js";
import { takeChanges } from "../../src/state/stored.js";
import { newTables } from "../../src/core.js";
import { DEFAULT_POLICY } from "../../src/state/policy.js";
import { collectGarbage } from "../../src/support/garbage.js";
import type { Row } from "./index.js";

const QUEUES = 1000;
const TASKS_PER_QUEUE = 200;
const SPEC = { ...parseTaskOptions("work", {}), code: "c0de" };
const BYTES = new Uint8Array(8);

class Rig {
  readonly core = new Core(
    newTables({
      partition: "default",
      epoch: "e",
      blobPrefix: "b/",
      policy: { ...DEFAULT_POLICY, missedHeartbeats: Infinity },
    }),
  );
  readonly inputs: Input[] = [];
  /** The time spent in the core, with making its rows. */
  millis = 0;
  private readonly senders = new Map<Address, { sender: SenderId; seq: number; confirmed: number }>();

  constructor(private readonly endsTasks: boolean) {}

  join(address: string, profile: Hello["profile"]): SenderId {
    this.inputs.push({
      at: 0,
      body: { kind: "hello", protocol: PROTOCOL_VERSION, address: address as Address, profile },
    });
    this.step();
    return this.senders.get(address as Address)!.sender;
  }

  send(address: string, ...messages: Message[]): void {
    const from = this.senders.get(address as Address)!;
    this.inputs.push({
      at: 0,
      body: { kind: "batch", ...from, address: address as Address, seq: ++from.seq, messages },
    });
  }

  /** Gives whether there is more to do. */
  step(): boolean {
    const start = performance.now();
    const { consumed, letters, wakeAt } = this.core.step(this.inputs, start);
    takeChanges(this.core.tables);
    this.millis += performance.now() - start;
    this.inputs.splice(0, consumed);
    for (const { address, frame } of letters) this.receive(address, frame);
    return this.inputs.length > 0 || wakeAt <= start;
  }

  private receive(address: Address, frame: Frame): void {
    if (frame.type === "welcome") this.senders.set(address, { sender: frame.sender, seq: 0, confirmed: 0 });
    if (frame.type !== "orders" || !this.endsTasks) return;
    this.senders.get(address)!.confirmed = frame.seq;
    // They say that they took long, so that none queues behind another and each is placed by itself.
    const ended = frame.orders
      .flatMap((order) => (order.type === "run" ? order.assignments : []))
      .map(({ attempt }): Message => ({
        type: "finished",
        attempt,
        millis: 1000,
        outputs: [{ kind: "inline", bytes: BYTES, refs: [] }],
      }));
    this.send(address, ...ended);
  }
}

function heapUsed(): number {
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

/** Nodes that end no task have room for all, so that only placing is timed. */
function measure(nodes: number, endsTasks: boolean): { rate: number; heapPerTask: number } {
  const rig = new Rig(endsTasks);
  const tasks = QUEUES * TASKS_PER_QUEUE;
  const cpus = endsTasks ? 4 : tasks / nodes;
  const names = Array.from({ length: QUEUES }, (_, index) => `q${index}`);
  const queues = names.map((name) => ({ name, resources: { guaranteed: { vcore: "1m" } } }));
  const file = parseTenantFile(
    JSON.stringify({ partitions: [{ name: "default", queues: [{ name: "root", submitacl: "*", queues }] }] }),
  );
  rig.inputs.push({ at: 0, body: { kind: "config", serial: 1, checksum: "1", partitions: file.partitions } });
  const jobs = names.map((name) =>
    rig.join(name, { role: "driver", name, queue: `root.${name}`, tags: [], priority: 0 }),
  );
  const addresses = Array.from({ length: nodes }, (_, index) => `n${index}`);
  for (const name of addresses) rig.join(name, { role: "node", name, capacity: [["cpu", cpus * ONE]], labels: [] });

  const empty = heapUsed();
  for (const [index, job] of jobs.entries()) {
    const calls = Array.from({ length: TASKS_PER_QUEUE }, (_, call) => ({
      id: [job, call].join(".") as ObjectId,
      args: Buffer.from(BYTES),
      inputs: [],
      refs: [],
    }));
    rig.send(
      names[index]!,
      { type: "code", hash: SPEC.code, blob: { key: `b/${job}/code`, size: 1, crc32: 0 } },
      { type: "submit", spec: SPEC, calls },
    );
    while (rig.step());
  }
  const heapPerTask = (heapUsed() - empty) / tasks;

  rig.millis = 0;
  for (const name of addresses) rig.send(name, { type: "join" });
  while (rig.step());
  const { totals, attempts } = rig.core.tables;
  assert.equal(endsTasks ? totals.get("totals")?.finished : attempts.size, tasks);
  return { rate: (1000 * tasks) / rig.millis, heapPerTask };
}

export async function placing(): Promise<Row[]> {
  const rows: Row[] = [];
  let heapPerTask = 0;
  for (const endsTasks of [false, true]) {
    for (const nodes of [50, 5000]) {
      const measured = measure(nodes, endsTasks);
      heapPerTask = measured.heapPerTask;
      rows.push([
        `${endsTasks ? "placed and ended" : "placed"}, with 1,000 queues and ${nodes.toLocaleString("en-US")} nodes`,
        `${Math.round(measured.rate).toLocaleString("en-US")} tasks/s`,
      ]);
    }
  }
  return [...rows, ["heap for each queued task", `${heapPerTask.toFixed(0)} bytes`]];
}
