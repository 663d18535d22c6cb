import { disconnect, drop, get, keep, lookup, put } from "heddle";
import { expect, test } from "vitest";
import { drive, expectEmpty, journal, startCluster } from "../support/scene.js";
import { describeBytes, echo, gated, repeating } from "./support/tasks.js";

test("pending refs inside what is kept or submitted get their values after their driver has gone", async () => {
  const cluster = await startCluster({ nodes: [{ cpus: 2 }] });
  await drive(cluster);
  const [gate, ending] = [journal(cluster), journal(cluster)];
  const slow = gated.remote(gate.path, "late");
  await keep(put({ inner: describeBytes.remote(put(new Uint8Array(300_000).fill(3)), slow) }), "box");
  // A key's ttl begins when its call ends, so the call waits until the key has been looked up.
  await gated.submit([ending.path, put({ inner: echo.remote(slow) })], { key: "key", ttl: "5s" });
  await disconnect();

  await drive(cluster);
  const found = [await lookup("box"), await lookup("key")];
  ending.open();
  const [kept, { value: submitted }] = await get(found);
  gate.open();
  expect(await get([kept.inner, submitted.inner])).toMatchObject([[300_000, 3], { value: "late", attempt: 1 }]);
  await drop("box");
  await expectEmpty(cluster);
});

test("a stream that is retried after a takeover is still compared with what it had given", async () => {
  const cluster = await startCluster({ schedulers: 2, nodes: [{ cpus: 2 }] });
  await drive(cluster);
  const gate = journal(cluster);
  const readers = [true, false].map((repeats) => repeating.remote(gate.path, repeats)[Symbol.asyncIterator]());
  const next = async (reader) => get((await reader.next()).value);
  expect(await Promise.all(readers.map(next))).toEqual(["first", "first"]);
  await (await cluster.holder()).kill("SIGTERM");
  gate.open();
  expect(await next(readers[0])).toBe("second");
  await expect(next(readers[1])).rejects.toThrow(/was retried, and did not repeat the item/);
  await readers[0].return();
  await expectEmpty(cluster);
});
