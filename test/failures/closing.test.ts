import { expect, test } from "vitest";
import { journal, ownService, startCluster } from "../support/scene.js";
import { runProgram } from "./support/drivers.js";

test.each(["SIGKILL", "SIGSTOP"])(
  "with Redis and S3 hit by %s, every process ends when it is told to, and a driver that disconnects ends by itself",
  async (signal) => {
    const services = await Promise.all([ownService("redis"), ownService("s3")]);
    const cluster = await startCluster({
      env: { ...services[0].env, ...services[1].env, HEDDLE_DRAIN_TIMEOUT: "200ms" },
    });
    const gate = journal(cluster);
    const driver = runProgram(cluster, "hold", gate.path);
    const leaver = cluster.heddle(["run", "test/failures/support/leaver.ts"]);
    await Promise.all([gate.started(), leaver.printed(/connected/)]);

    for (const service of services) await service.kill(signal);
    leaver.signal("SIGUSR2");
    const ends = [driver.kill("SIGINT"), cluster.nodes[0].kill("SIGTERM"), cluster.schedulers[0].kill("SIGTERM")];
    expect((await Promise.all(ends)).map(({ code }) => code)).toEqual([130, 0, 0]);
    expect(await leaver.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/disconnected/) });
  },
);
