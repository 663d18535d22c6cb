import { expect } from "vitest";
import { linesOf, startBed, test } from "./support.js";

test("on IPv6, nodes fetch from each other by the addresses that they advertise", async () => {
  const nodes = {
    // As in infra/kubernetes.
    pod: ({ ipv6 }) => ["--listen=0.0.0.0:7420", `--advertise=${ipv6}`],
    any: () => ["--listen=[::]:7420"],
  };
  const { cluster, drive } = await startBed({ nodes, family: "ipv6" });
  expect(linesOf(await drive("transfer", ["pod", "any"]).ended)).toEqual([3_000_000]);
  expect(linesOf(await drive("transfer", ["any", "pod"]).ended)).toEqual([3_000_000]);
  expect(Math.floor((await cluster.status()).peerTransfers.bytes / 3_000_000)).toBe(2);
});
