import { expect, test } from "vitest";
import { checkTaskKeys, parseTaskOptions, uniformSpec } from "../../../src/protocol/options.js";
import { parseEnvelope } from "../../../src/protocol/wire/envelopes.js";
import { pack } from "../../../src/protocol/wire/wire.js";

const ALL = {
  ...{ cpu: 2, memory: "1Ki", resources: { gpu: 1 }, labels: { zone: "a" }, retries: 5, retryOn: ["E", 7] },
  ...{ backoff: "1s", timeout: "2s", priority: 3, readonly: true, durable: false, concurrency: 4, ahead: 10 },
  ...{ target: "db", uses: { rows: 1 }, killOrphansAfter: "3s" },
};
const specOf = (options, manner) => ({ ...parseTaskOptions("t", options, manner), code: "ab" });

test("a spec reaches the core with all that its options say", () => {
  checkTaskKeys("t", ALL);
  const spec = specOf(ALL, { isStream: true });
  const messages = [{ type: "submit", spec, calls: [] }];
  const batch = { kind: "batch", sender: "default.1", address: "a", confirmed: 0, seq: 1, messages };
  expect(uniformSpec(parseEnvelope(pack(batch)).messages[0].spec)).toEqual(spec);
});

test("a spec has the fields that format 1 stores, in its order", () => {
  expect(JSON.stringify(uniformSpec(specOf(ALL, { isStream: true })))).toBe(
    '{"name":"t","code":"ab","demand":[["cpu",2000],["gpu",1000],["memory",1024]],"labels":[["zone","a"]],"returns":1,' +
      '"retries":5,"retryOn":["E","7"],"backoff":{"initial":1000,"max":30000},"timeout":2000,"priority":3,' +
      '"readonly":true,"concurrency":4,"window":5,' +
      '"targeting":{"names":["db"],"uses":[["rows",1000]],"killOrphansAfter":3000},"durable":false}',
  );
});

test("an option at its default adds no field to a spec, unless format 1 has it in every one", () => {
  expect(Object.keys(specOf({})).sort().join(" ")).toBe(
    "backoff code demand labels name priority readonly retries retryOn returns timeout",
  );
});
