import fc from "fast-check";
import { expect, test } from "vitest";
import { matches, parsePattern, patternsFor } from "../../../src/protocol/paths.js";
import { parseSweepOptions } from "../../../src/protocol/sweeps.js";
import { parseTargetOptions } from "../../../src/protocol/targets.js";
import { spread } from "../../../src/features/sweeps/filter.js";
import { on } from "../support/targets.js";

test.each([
  [() => parsePattern("host*/db", "It"), 'a "*" stands for one whole level'],
  [() => parsePattern("**", "It"), 'a "*" stands for one whole level'],
  [() => parsePattern("host1/", "It"), "no level may be empty"],
  [() => parsePattern("host1/ db", "It"), "space"],
  [() => parsePattern("a\u001b[2J", "It"), "printable"],
  [() => parsePattern("a/".repeat(8) + "a", "It"), "8 levels"],
  [() => on("*/db"), 'is the pattern "*/db"'],
  [() => on([]), "a list of 1 to 16"],
  [() => on("db", { uses: { concurrency: 2 } }), "must not name concurrency"],
  [() => parseTargetOptions("db", { limit: {} }), 'Unknown option "limit" of target "db"'],
  [() => parseTargetOptions("db", { limits: { io: -1 } }), "io must be a number, 0 or more"],
  [() => parseTargetOptions("db", { rate: { max: 10 } }), "per must be"],
  [() => parseTargetOptions("db", { rate: "10/s" }), 'must be like { max: 10, per: "1s" }'],
  [() => parseTargetOptions("db", { limits: { concurrency: 0.5 } }), "concurrency must be a whole number"],
  [() => parseTargetOptions("*/db", { replicaOf: "db" }), "cannot be a replica"],
  [() => parseSweepOptions("s", { backoff: ["1s"] }), '"repeat" or "fail"'],
  [() => parseSweepOptions("s", { backoff: ["repeat"] }), '"repeat" or "fail"'],
  [() => parseSweepOptions("s", { fraction: 10 }), "from 0 to 1"],
  [() => parseSweepOptions("s", { deny: "db" }), "a list"],
])("%s is refused", (parse, sentence) => expect(parse).toThrow(sentence));

test.each(["Concurrency", "CONCURRENCY", "concurency", "concurrancy", "concurrent", "maxConcurrency"])(
  "a limit on %s is refused, since it would limit nothing",
  (name) => expect(() => parseTargetOptions("db", { limits: { [name]: 1 } })).toThrow('Write "concurrency"'),
);

test("a limit may have a name that only begins like concurrency", () => {
  const limits = { concurrent_scans: 1, connections: 2 };
  expect(parseTargetOptions("db", { limits }).limits).toHaveLength(2);
});

test("the patterns for a path are all those that match it", () => {
  const levels = (...names) =>
    fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 }).map((all) => all.join("/"));
  const property = fc.property(levels("a", "b"), levels("a", "b", "*"), (path, pattern) => {
    expect(patternsFor(path).includes(pattern)).toBe(pattern !== path && matches(pattern, path));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a target's place in a fraction is the same in every release", () => {
  expect(spread("migrate host1/db7")).toBe(0.4529332534875721);
});
