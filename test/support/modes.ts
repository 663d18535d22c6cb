import { connect, disconnect, get, status } from "heddle";
import { afterAll, beforeAll, describe, expect, vi } from "vitest";
import { sharedCluster } from "./scene.js";
import { until } from "./waiting.js";

/**
 * Declares `tests` once for each mode, with this process as the driver of one job on one node. A mode is "embedded" or
 * a transport to the services. `tests` is given a function that ends the job and starts another, and the mode.
 */
export function inEachMode(tests, { cpus = 2, env = {}, modes = ["embedded", "bullmq"] } = {}) {
  const cluster = sharedCluster({ nodes: [{ cpus }], env, amqp: modes.includes("amqp") });
  beforeAll(() => Object.entries(env).forEach(([name, value]) => vi.stubEnv(name, value)));
  afterAll(() => void vi.unstubAllEnvs());

  describe.each(modes)("%s", (mode) => {
    const open = () =>
      connect(mode === "embedded" ? { embedded: true, cpus } : { ...cluster.options, transport: mode });
    beforeAll(open);
    afterAll(async () => {
      await disconnect();
      if (mode === "embedded") return;
      await until(async () => (await cluster.status()).jobs.length === 0);
      expect((await cluster.status()).objects).toEqual({ count: 0, bytes: 0 });
      expect(await cluster.check()).toEqual([]);
    });
    tests(() => disconnect().then(open), mode);
  });
}

/** For what nodes and executors do. An embedded cluster runs the same code for those, so one mode is enough. */
export const onServices = (tests, options = {}) => inEachMode(tests, { ...options, modes: ["bullmq"] });

/** The error that a ref fails with. */
export function failureOf(ref) {
  return get(ref).then(
    (value) => expect.unreachable(`It gave ${value}.`),
    (error) => error,
  );
}

export const objectCount = async () => (await status()).objects.count;
