import { describe, expect, test } from "vitest";
import { journal, ownService, startCluster } from "../support/scene.js";
import { runProgram } from "./support/drivers.js";

describe.each(["SIGKILL", "SIGSTOP"])("with Redis and S3 hit by %s", (signal) => {
  test("a driver, a node and a replica all end when they are told to", async () => {
    const services = await Promise.all([ownService("redis"), ownService("s3")]);
    const env = { ...services[0].env, ...services[1].env, HEDDLE_DRAIN_TIMEOUT: "200ms" };
    const cluster = await startCluster({ env });
    const gate = journal(cluster);
    const driver = runProgram(cluster, "hold", gate.path);
    await gate.started();
    for (const service of services) await service.kill(signal);

    const ends = [driver.kill("SIGINT"), cluster.nodes[0].kill("SIGTERM"), cluster.schedulers[0].kill("SIGTERM")];
    expect((await Promise.all(ends)).map(({ code }) => code)).toEqual([130, 0, 0]);
  });

  test("disconnect() returns, and leaves nothing that keeps a process alive", async () => {
    const services = await Promise.all([ownService("redis"), ownService("s3")]);
    const cluster = await startCluster({ nodes: [], env: { ...services[0].env, ...services[1].env } });
    const program = cluster.heddle(["run", "test/failures/support/leaver.ts"]);
    await program.printed(/connected/);
    for (const service of services) await service.kill(signal);

    program.signal("SIGUSR2");
    expect(await program.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/disconnected/) });
  });
});
