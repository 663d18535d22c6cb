// A Redis Cluster of three masters, with a replica each unless told otherwise. It needs no test runner.
import { randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import { type LocalService, startLocalService } from "../../src/cluster/services/local.js";
import { freePort } from "../../src/cluster/services/ports.js";
import { readSlots } from "../../src/store/masters/slots.js";
import { createRedis } from "../../src/store/redis.js";
import { until } from "./rig.js";

interface Node {
  server: LocalService;
  client: Redis;
  id: string;
  port: number;
  bus: number;
  isDead: boolean;
}

const MASTERS = 3;
const SLOTS = 16_384;

/** `env` has the PATH on which `redis-server` is looked for. */
export async function startRedisCluster({ env = process.env, replicas = 1, redisConfig = {} } = {}) {
  const password = randomBytes(9).toString("hex");
  async function startNode(): Promise<Node> {
    const bus = await freePort();
    const config = {
      ...{ user: `heddle on >${password} ~* &* +@all`, masteruser: "heddle", masterauth: password },
      ...{ "cluster-enabled": "yes", "cluster-port": `${bus}`, "cluster-node-timeout": "5000" },
      ...{ "cluster-require-full-coverage": "no", "cluster-allow-replica-migration": "no" },
      ...{ "repl-diskless-sync-delay": "0", "repl-ping-replica-period": "1", ...redisConfig },
    };
    const server = await startLocalService("redis", { env, redisConfig: config });
    const client = createRedis(server.env.HEDDLE_REDIS_URL!, "patient");
    return { server, client, bus, port: server.port, id: await client.cluster("MYID"), isDead: false };
  }
  const nodes = await Promise.all(Array.from({ length: MASTERS * (1 + replicas) }, startNode));
  const living = () => nodes.filter(({ isDead }) => !isDead);
  const onAll = (what: string, holds: (node: Node) => Promise<boolean>) =>
    until(what, async () => (await Promise.all(living().map(holds))).every(Boolean));

  for (const [index, { client }] of nodes.slice(0, MASTERS).entries()) {
    const [first, next] = [index, index + 1].map((at) => Math.ceil((at * SLOTS) / MASTERS));
    await client.cluster("SET-CONFIG-EPOCH", index + 1);
    await client.call("CLUSTER", "ADDSLOTSRANGE", first!, next! - 1);
  }
  for (const { port, bus } of nodes.slice(1)) await nodes[0]!.client.cluster("MEET", "127.0.0.1", port, bus);
  await onAll("the nodes to meet", async ({ client }) => {
    const known = String(await client.cluster("NODES"));
    return nodes.every(({ id }) => known.includes(id));
  });
  for (const [index, { client }] of nodes.slice(MASTERS).entries())
    await client.cluster("REPLICATE", nodes[index % MASTERS]!.id);
  await onAll("the replicas", async ({ client }) => {
    const isWhole = (await readSlots(client)).every((range) => range.nodes.length === 1 + replicas);
    return isWhole && (await client.cluster("INFO")).includes("cluster_state:ok");
  });

  async function masterOf(tag: string): Promise<Node> {
    const { client } = living()[0]!;
    const slot = await client.cluster("KEYSLOT", tag);
    const range = (await readSlots(client)).find(({ first, last }) => first <= slot && slot <= last)!;
    return nodes.find(({ port }) => port === range.nodes[0].port)!;
  }

  return {
    nodes,
    masterOf,
    env: { HEDDLE_REDIS_URL: `redis+cluster://heddle:${password}@${nodes.map(({ port }) => `127.0.0.1:${port}`)}` },
    /** As `redis-cli --cluster reshard` does, but one key at a time, so that the slot is long in two places. */
    async moveSlot(tag: string, to: Node) {
      const from = await masterOf(tag);
      if (from === to) return;
      const slot = await from.client.cluster("KEYSLOT", tag);
      await to.client.cluster("SETSLOT", slot, "IMPORTING", from.id);
      await from.client.cluster("SETSLOT", slot, "MIGRATING", to.id);
      for (let keys; (keys = await from.client.cluster("GETKEYSINSLOT", slot, 1)).length > 0;)
        await from.client.call(
          "MIGRATE",
          "127.0.0.1",
          to.port,
          "",
          0,
          10_000,
          "AUTH2",
          "heddle",
          password,
          "KEYS",
          ...keys,
        );
      for (const { client } of [to, from]) await client.cluster("SETSLOT", slot, "NODE", to.id);
      await until("the slot's new master", async () => (await masterOf(tag)) === to);
    },
    /** Resolves once its replica has taken over. */
    async killMaster(tag: string) {
      const master = await masterOf(tag);
      master.isDead = true;
      await master.server.kill("SIGKILL");
      await until("a failover", async () => (await masterOf(tag)) !== master);
    },
    async stop() {
      for (const { client } of nodes) client.disconnect();
      await Promise.all(nodes.map(({ server }) => server.stop()));
    },
  };
}
