// Many nodes that speak the real protocol to a real Redis, and answer each task without an executor.
import assert from "node:assert/strict";
import { get, release, status } from "heddle";
import { RemoteLink } from "../../src/cluster/remote.js";
import type { Stack } from "../../src/cluster/stack.js";
import type { Frame } from "../../src/protocol/frames.js";
import type { AttemptId } from "../../src/protocol/ids.js";
import { encodeValue } from "../../src/protocol/values/values.js";
import { Batcher } from "../../src/link/batcher.js";
import { join } from "../../src/link/link.js";
import { readSettings, type Settings } from "../../src/config/settings.js";
import { usageOf } from "../usage.js";
import { identity, times } from "../workloads.js";
import type { Row } from "./index.js";

const NODES = 200;
const MINUTES = 5;
/** Tasks take this long, so that they spread over all nodes. */
const TASK_MILLIS = 500;

interface LightNode {
  tasks: number;
  wasGivenUp: boolean;
  close(): Promise<void>;
}

async function startNode(settings: Settings, name: string): Promise<LightNode> {
  const link = await RemoteLink.open(settings, "default", "direct");
  const { bytes } = encodeValue(name, () => undefined, String);
  const running = new Set<AttemptId>();

  const receive = (frame: Frame): void => {
    if (frame.type === "gone") node.wasGivenUp = true;
    if (frame.type !== "orders") return;
    batcher.confirmed = frame.seq;
    batcher.confirm(false);
    for (const { attempt } of frame.orders.flatMap((order) => (order.type === "run" ? order.assignments : []))) {
      running.add(attempt);
      setTimeout(() => {
        running.delete(attempt);
        node.tasks++;
        batcher.push({
          type: "finished",
          attempt,
          millis: TASK_MILLIS,
          outputs: [{ kind: "inline", bytes, refs: [] }],
        });
      }, TASK_MILLIS);
    }
  };

  const admission = await join(link, { role: "node", name, capacity: [["cpu", 4000]], labels: [] }, receive, () => {});
  const batcher = new Batcher(admission, "inbox");
  batcher.push({ type: "join" });
  const heartbeat = setInterval(
    () => batcher.push({ type: "heartbeat", applied: batcher.confirmed, started: [...running], unstarted: [] }),
    admission.welcome.heartbeat,
  );
  const node: LightNode = {
    tasks: 0,
    wasGivenUp: false,
    async close() {
      clearInterval(heartbeat);
      batcher.stop();
      await admission.channel.close();
      await link.close();
    },
  };
  return node;
}

export async function lightNodes({ env, pids }: Stack): Promise<Row[]> {
  const nodes: LightNode[] = [];
  try {
    while (nodes.length < NODES) nodes.push(await startNode(readSettings(env), `light-${nodes.length}`));
    const before = usageOf(pids.schedulers[0]!).cpuSeconds;
    const start = performance.now();
    let tasks = 0;
    while (performance.now() - start < MINUTES * 60_000) {
      const refs = times(8 * NODES, (index) => identity.remote(index));
      tasks += (await get(refs)).length;
      release(refs);
    }
    const share = (usageOf(pids.schedulers[0]!).cpuSeconds - before) / ((performance.now() - start) / 1000);
    const ran = nodes.reduce((sum, node) => sum + node.tasks, 0);
    assert.equal(ran, tasks);
    const alive = (await status()).nodes.filter(({ state }) => state === "alive").length;
    return [
      [`nodes alive after ${MINUTES} minutes`, `${alive} of ${NODES}`],
      ["nodes given up", `${nodes.filter((node) => node.wasGivenUp).length}`],
      ["tasks, and the fewest on one node", `${tasks}, ${Math.min(...nodes.map((node) => node.tasks))}`],
      ["the replica's share of a core", `${(100 * share).toFixed(0)}%`],
    ];
  } finally {
    await Promise.all(nodes.map((node) => node.close()));
  }
}
