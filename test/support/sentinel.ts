import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { freePort } from "../../src/cluster/services/ports.js";
import { findPrograms } from "../../src/cluster/services/programs.js";
import { redis as recipe } from "../../src/cluster/services/redis.js";
import { Supervised } from "../../src/cluster/services/supervised.js";
import { createRedis } from "../../src/store/redis.js";
import { withTlsFiles } from "../../src/config/tls-files.js";
import { listenOn, startOverTls } from "./tls-services.js";
import { until } from "./waiting.js";

/** A master, its replica and three Sentinels, which end with the test. With `certificates` all speak only TLS. */
export async function startSentinels(certificates = undefined) {
  const [tls, scheme] = certificates ? [certificates.server, "rediss"] : [undefined, "redis"];
  const [password, sentinelPassword] = [`p@/${randomBytes(9).toString("hex")}`, randomBytes(9).toString("hex")];
  const clientOf = (url) => {
    const client = createRedis(withTlsFiles(url, certificates?.client ?? {}), "patient");
    onTestFinished(() => client.disconnect());
    return client;
  };

  async function startServer(more) {
    const account = { user: `heddle on >${password} ~* &* +@all`, masteruser: "heddle", masterauth: password };
    const redisConfig = { ...account, "repl-diskless-sync-delay": "0", ...more };
    const server = await startOverTls("redis", tls, { redisConfig });
    onTestFinished(() => server.stop());
    return Object.assign(server, { client: clientOf(server.env.HEDDLE_REDIS_URL) });
  }
  const master = await startServer({});
  const replica = await startServer({ replicaof: `127.0.0.1 ${master.port}` });
  await until(async () => /state=online/.test(await master.client.info("replication")));

  async function startSentinel() {
    const [folder, port] = [claimFolder(undefined, "sentinel"), await freePort()];
    const config = join(folder.path, "sentinel.conf");
    const lines = [
      ...Object.entries(listenOn(port, tls)).map((directive) => directive.join(" ")),
      `requirepass ${sentinelPassword}`,
      `sentinel monitor main 127.0.0.1 ${master.port} 2`,
      "sentinel auth-user main heddle",
      `sentinel auth-pass main ${password}`,
      "sentinel down-after-milliseconds main 2000",
      "sentinel failover-timeout main 4000",
    ];
    writeFileSync(config, `${lines.join("\n")}\n`);
    const [file] = (await findPrograms(recipe, {})).files;
    const server = new Supervised(
      { file, args: [config, "--sentinel"], env: {} },
      join(folder.path, "log"),
      folder.path,
    );
    onTestFinished(() => server.stop().then(() => folder.release()));
    const failure = await server.whyNotReady(() => server.output().includes("+monitor"), 30_000);
    if (failure) throw new Error(`A Sentinel ${failure}: ${server.output()}`);
    return { port, server, client: clientOf(`${scheme}://:${sentinelPassword}@127.0.0.1:${port}`) };
  }
  const sentinels = await Promise.all([startSentinel(), startSentinel(), startSentinel()]);

  const hosts = sentinels.map(({ port }) => `127.0.0.1:${port}`).join(",");
  return {
    master,
    replica,
    sentinels,
    passwords: [password, encodeURIComponent(password), sentinelPassword],
    url: `${scheme}+sentinel://heddle:${encodeURIComponent(password)}@${hosts}/main?sentinelPassword=${sentinelPassword}`,
    /** Waits until the Sentinels know each other and the replica, and so could fail over. */
    acquainted: () =>
      Promise.all(sentinels.map(({ client }) => until(async () => /slaves=1,sentinels=3/.test(await client.info())))),
    /** A Sentinel refuses until it has heard from the replica itself. */
    failOver: () => until(() => sentinels.at(-1).client.call("sentinel", "failover", "main")),
  };
}
