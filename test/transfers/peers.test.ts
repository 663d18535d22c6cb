import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { get, status } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../src/cluster/services/ports.js";
import { expectEmpty, startCluster } from "../support/scene.js";
import { cached, MIB, on, storedValues, withNodes } from "./support.js";
import { hash, noise, noiseFile } from "./tasks.js";

function damage({ path }) {
  writeFileSync(path, "damage", { flag: "r+" });
}

test("a node fetches from its peer, once for all its tasks", async () => {
  const { cluster } = await withNodes({ a: {}, b: { cpus: 2 } });
  const [bytes, expected] = on(noise, "a").remote(3 * MIB);
  expect(new Set(await get([expected, ...[1, 2, 3].map(() => on(hash, "b").remote(bytes))])).size).toBe(1);
  const { transfers, peerTransfers } = await status();
  expect([transfers.count, peerTransfers]).toEqual([1, transfers]);
  await expectEmpty(cluster);
});

test("a peer that is killed halfway is replaced by S3", async () => {
  const port = await freePort();
  let killed;
  const relay = createServer((client) => {
    const peer = connect(port, "127.0.0.1").on("error", () => client.destroy());
    client.on("error", () => {}).pipe(peer);
    // The first bytes are only the handshake.
    peer.on(
      "data",
      () => peer.bytesRead > MIB && !killed && (peer.pause(), (killed = a.kill().then(() => peer.resume()))),
    );
    peer.on("data", (chunk) => client.write(chunk)).on("end", () => client.end());
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  const flags = ["--listen", `127.0.0.1:${port}`, "--advertise", `127.0.0.1:${relay.address().port}`];
  const { a, b } = await withNodes({ a: { flags }, b: {} });

  const [bytes, expected] = on(noise, "a").remote(48 * MIB);
  expect(await get(on(hash, "b").remote(bytes))).toBe(await get(expected));
  expect([a.hasEnded, (await status()).peerTransfers.count]).toEqual([true, 0]);
  await b.printed("did not give a copy");
});

test("a damaged copy is replaced from S3, for a peer and for its own node", async () => {
  const { cluster, a, b } = await withNodes({ a: {}, b: {} });
  const [[bytes, hashed], file] = [on(noise, "a").remote(MIB), on(noiseFile, "a").remote(MIB)];
  const expected = await get([hashed, on(hash, "a").remote(file)]);
  cached(cluster, a).forEach(damage);
  for (const name of ["b", "a"])
    expect(await get([bytes, file].map((ref) => on(hash, name).remote(ref)))).toEqual(expected);
  await b.printed("did not give a copy .*checksum");
  await a.printed("is damaged. Fetching it again");
});

test("without the secret a peer serves nothing", async () => {
  const port = await freePort();
  const secret = (text) => ({ HEDDLE_CLUSTER_SECRET: text.repeat(16) });
  const { cluster, stranger } = await withNodes({
    a: { flags: ["--listen", `127.0.0.1:${port}`], env: secret("a") },
    friend: { env: secret("a") },
    stranger: { env: secret("b") },
  });
  const [bytes, hashed] = on(noise, "a").remote(MIB);
  const expected = await get(hashed);
  const [key] = await storedValues(cluster);
  await expect(fetch(`http://127.0.0.1:${port}/v1/blobs/${encodeURIComponent(key)}`)).rejects.toThrow("fetch failed");
  expect([await get(on(hash, "stranger").remote(bytes)), (await status()).peerTransfers.count]).toEqual([expected, 0]);
  await stranger.printed("another HEDDLE_CLUSTER_SECRET");
  expect([await get(on(hash, "friend").remote(bytes)), (await status()).peerTransfers.count]).toEqual([expected, 1]);
});

test("a bad address or a short secret is refused by name", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const taken = new URL(cluster.settings.redisUrl).host;
  const refusal = async (flags, env = {}) => (await cluster.heddle(["node", ...flags], { env }).ended).stderr;
  expect(await refusal(["--listen", "7420"])).toContain("--listen must be HOST or HOST:PORT");
  expect(await refusal(["--listen", taken])).toMatch(/cannot listen on .*EADDRINUSE.*another --listen/);
  expect(await refusal([], { HEDDLE_CLUSTER_SECRET: "hunter2" })).toMatch(
    /^heddle: HEDDLE_CLUSTER_SECRET must have 16 characters(?!.*hunter2)/,
  );
});
