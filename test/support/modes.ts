import { connect, disconnect, get, status } from "heddle";
import { afterAll, beforeAll, describe, expect, inject, vi } from "vitest";
import { TestCluster } from "./cluster.js";
import { until } from "./waiting.js";

export const TRANSPORTS = ["bullmq", "amqp", "direct"];

/** A mode without a transport is embedded. */
const MODES = [
  { name: "embedded" },
  ...TRANSPORTS.map((transport) => ({ name: `services, ${transport}`, transport })),
  // An embedded cluster has no connection, so the project that runs over TLS has nothing to learn from it.
].filter(({ transport }) => transport || !inject("services").HEDDLE_CA_FILE);

/**
 * Declares `tests` once for each mode, with this process as the driver of one job on one node. `tests` is given a
 * function that ends that job and starts another. A transport carries batches without opening them, so most tests
 * need only the default one.
 */
export function inEachMode(tests, { cpus = 2, env = {}, transports = ["bullmq"] } = {}) {
  let cluster;
  beforeAll(async () => {
    cluster = await TestCluster.start({ nodes: [{ cpus }], env, amqp: transports.includes("amqp") });
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  });
  afterAll(() => (vi.unstubAllEnvs(), cluster?.stop()));

  describe.each(MODES.filter(({ transport }) => !transport || transports.includes(transport)))(
    "$name",
    ({ transport }) => {
      const open = () => connect(transport ? { ...cluster.options, transport } : { embedded: true, cpus });
      beforeAll(open);
      afterAll(async () => {
        await disconnect();
        if (!transport) return;
        await until(async () => (await cluster.status()).jobs.length === 0);
        expect((await cluster.status()).objects).toEqual({ count: 0, bytes: 0 });
        expect(await cluster.check()).toEqual([]);
      });
      tests(() => disconnect().then(open));
    },
  );
}

/** The error that a ref fails with. */
export function failureOf(ref) {
  return get(ref).then(
    (value) => expect.unreachable(`It gave ${value}.`),
    (error) => error,
  );
}

export const objectCount = async () => (await status()).objects.count;
