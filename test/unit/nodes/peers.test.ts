import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { describeBytes } from "../../../src/support/blobs.js";
import { parsePeerAddress } from "../../../src/workers/node/objects/addresses.js";
import { Peers } from "../../../src/workers/node/objects/peers.js";
import { folderWith } from "../../support/files.js";
import { start } from "../../support/processes.js";

async function node(secret = "the cluster's secret") {
  const peers = await Peers.open({ address: parsePeerAddress()(), secret });
  onTestFinished(() => peers.close());
  return peers;
}

async function addressOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** A node that has these bytes. `fetch` gives them, or null. */
async function holding(bytes) {
  const [folder, holder, blob] = [folderWith({}), await node(), describeBytes("the/blob's/key", bytes)];
  writeFileSync(join(folder, "held"), bytes);
  holder.find = (key) => (key === blob.key ? join(folder, "held") : undefined);
  const fetch = async (reader, address = holder.address, key = blob.key) =>
    (await reader.download(address, { ...blob, key }, join(folder, "copy"), new AbortController().signal))
      ? readFileSync(join(folder, "copy"))
      : null;
  return { holder, fetch, folder };
}

test.each([1, 2 ** 20, 24 * 2 ** 20 + 1])("%i bytes arrive whole, and an unknown key gives nothing", async (size) => {
  const bytes = randomBytes(size);
  const [{ holder, fetch }, reader] = [await holding(bytes), await node()];
  expect(await fetch(reader, holder.address, "unknown")).toBe(null);
  expect((await fetch(reader)).equals(bytes)).toBe(true);
});

test("neither a value nor its key can be read on the way", async () => {
  const { holder, fetch } = await holding(Buffer.alloc(100_000, "private "));
  const seen = [];
  const relay = createServer((client) => {
    const peer = connect(Number(holder.address.split(":")[1]), "127.0.0.1");
    for (const socket of [client, peer]) socket.on("data", (chunk) => seen.push(chunk)).on("error", () => {});
    client.pipe(peer).pipe(client);
  });
  expect(await fetch(await node(), await addressOf(relay))).toHaveLength(100_000);
  expect(Buffer.concat(seen).length).toBeGreaterThan(100_000);
  expect(Buffer.concat(seen).toString("latin1")).not.toMatch(/private|blob/);
});

test("a node with another secret gets nothing, and a certificate does not stand in for the secret", async () => {
  const { fetch, folder } = await holding(Buffer.from("bytes"));
  await expect(fetch(await node("another secret"))).rejects.toThrow("another HEDDLE_CLUSTER_SECRET");

  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -out cert -keyout key";
  expect(await start("openssl", request.split(" "), { cwd: folder }).ended).toMatchObject({ code: 0 });
  const [cert, key] = ["cert", "key"].map((name) => readFileSync(join(folder, name)));
  const certified = createTlsServer({ cert, key }, (socket) => socket.on("error", () => {}).end("bytes"));
  await expect(fetch(await node(), await addressOf(certified))).rejects.toThrow(/certificate/);
});
