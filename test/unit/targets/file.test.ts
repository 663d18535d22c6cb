import { describe, expect, test } from "vitest";
import { MAX_TARGET_LIST_BYTES, parseTargetFile, parseTargetOutput } from "../../../src/config/target-file.js";
import { MAX_LISTED, parseTargetOptions } from "../../../src/protocol/targets.js";

const file = (text) => parseTargetFile(Buffer.from(text));
const output = (text) => parseTargetOutput(Buffer.from(text));
const paths = (list) => list.map(([path]) => path);
const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index)}\n`).join("");

const OPTIONS = {
  "*": { limits: { concurrency: 2, memory: "1Gi" }, rate: { max: 10, per: "1s" } },
  "host1/db7": { defaults: { io: 0.5 }, tags: ["007", "no"], replicaOf: "db7", killOrphansAfter: "3s" },
  "host2/db7": { enabled: false, rate: null, killOrphansAfter: 3000 },
  "host2/größe": {},
};
const CLEAN = `targets:
  "*":
    limits: { concurrency: 2, memory: 1Gi }
    rate: { max: 10, per: 1s }
  host1/db7:
    defaults: { io: 0.5 }
    tags: [007, no]
    replicaOf: db7
    killOrphansAfter: 3s
  host2/db7: { killOrphansAfter: 3000, rate: null, enabled: false }
  host2/größe:
`;

describe("a file", () => {
  const utf16 = Buffer.from(`\ufeff${CLEAN}`, "utf16le");

  test.each([
    ["as it is", CLEAN],
    ["with a BOM and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
    ["in UTF-16", utf16],
    ["in big-endian UTF-16", Buffer.from(utf16).swap16()],
    ["with blank lines and comments", `# fleet\n---\n${CLEAN.replaceAll("\n", " # note\n\n")}`],
    ["with quoted numbers and flags", CLEAN.replace(/: (2|10|0\.5|3000|false)\b/g, ': "$1"')],
    ["with anchors", CLEAN.replace("replicaOf: db7", "<<: &db { replicaOf: db7 }")],
    ["as JSON", JSON.stringify({ targets: OPTIONS }, null, "\t")],
  ])("%s gives what the SDK would send", (_, given) => {
    const sent = Object.entries(OPTIONS).map(([path, options]) => [path, parseTargetOptions(path, options)]);
    // As text, since that is how the core tells whether an entry has changed.
    expect(JSON.stringify(file(given))).toBe(JSON.stringify(sent));
    expect(output(given)).toEqual(sent);
  });

  test("may list paths alone, or none", () => {
    expect(file("targets:\n  - a/1\n  - 007\n  - a/1\n")).toEqual([
      ["a/1", {}],
      ["007", {}],
    ]);
    expect([file("targets: []"), file("targets: {}")]).toEqual([[], []]);
  });

  test.each([
    ["", /^Line 1: there is no list.*"targets: \[\]"/],
    ["# soon\ntargets:\n", /^Line 2: there is no list/],
    ["targets:\n  -\n", /^Line 1: there is no list/],
    ["target: [a]", /^Line 1: .*unknown key "target". Use one of: targets/],
    ["a/1\na/2\n", /^Line 1: the file cannot be .*mapping/],
    ["targets: a/1", /^Line 1: targets cannot be "a\/1". Write a list/],
    ["targets:\n  - a\n  - b: { tags: [x] }", /^Line 3: an item of targets cannot be a mapping/],
    ["targets:\n  a:\n  a:", /^Line 3: the key "a" is given twice/],
    ["targets:\n  a:\n  a//b:", /^Line 3: the path is "a\/\/b", but no level may be empty/],
    ["targets:\n  - db*", /^Line 2: .*one whole level/],
    ["targets:\n  a:\n  */*:\n    tags: [x]", /^Line 3: .*quote/],
    ["targets:\n  a:\n  *: { tags: [x] }", /^Line 3: .*\* in quotes/],
    ["targets:\n  */*: { tags: [x] }", /^Line 2: .*\* in quotes/],
    ["targets:\n  */*:\n    tags: [x]", /^Line [23]: .*\* in quotes/],
    ["targets:\n\ta:", /^Line 2: .*Indent with spaces/],
    ["targets:\n  a:\n    tags: [x]\n    limit: { io: 1 }", /^Line 4: unknown option "limit" of target "a": use/],
    ["targets:\n  a:\n    tags: [x]\n    limits: { io: -1 }", /^Line 4: .*"limits" of target "a": io must be a number/],
    ["targets:\n  a:\n    limits: { io: }", /^Line 3: .*io must be a number/],
    ["targets:\n  a:\n    limits: 2", /^Line 3: limits cannot be "2". Write a mapping/],
    ["targets:\n  a:\n    rate: { max: 1 }", /^Line 3: .*per must be/],
    ["targets:\n  a:\n    enabled: maybe", /^Line 3: .*true or false/],
    ["targets:\n  a/*:\n    replicaOf: db", /^Line 3: the pattern "a\/\*" cannot be a replica/],
    ["targets: [a,\n", /^Line \d: this is not valid YAML/],
    ["targets: [a]\n---\ntargets: [b]", /^Line 2: only the first YAML document/],
    [Buffer.from("targets:\n  - café\n", "latin1"), /^Line 2: .*Save the file as UTF-8/],
  ])("%j is refused", (given, message) => expect(() => file(given)).toThrow(message));

  test("may have 100,000 targets", () => {
    const entry = (n) => `  host${n % 1000}/db${n}: *db`;
    expect(file(`targets:\n  first: &db { limits: { concurrency: 1 } }\n${lines(99_999, entry)}`)).toHaveLength(
      100_000,
    );
  });

  test("is refused if it is too large, also by its aliases", () => {
    expect(() => file(Buffer.alloc(MAX_TARGET_LIST_BYTES + 1, " "))).toThrow(/larger than 32 MiB/);
    const bomb = lines(30, (n) => `  t${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);
    expect(() => file(`targets:\n  t0: &a0 [x]\n${bomb}`)).toThrow(/^Line \d+: with its aliases written out/);
    const tags = Array(64).fill("t".repeat(255));
    const copies = lines(2500, (n) => `  t${n}: *a`);
    expect(() => file(`targets:\n  a: &a { tags: [${tags}] }\n${copies}`)).toThrow(/^Written out, the list is larger/);
  });
});

describe("a command's output", () => {
  test("may be plain lines", () => {
    expect(paths(output("\ufeff# hosts\r\n a/1 \r\n\r\ndb:5432/x\r\n*/*\r\na/1"))).toEqual(["a/1", "db:5432/x", "*/*"]);
    expect(output("targets: []")).toEqual([]);
  });

  test.each([
    ["", /^It is empty/],
    ["\n# none\n", /^It is empty/],
    ["a/1\nERROR: connection refused", /^Line 2: "ERROR: connection refused" is not a plain path/],
    ["Connecting...\ntargets:[]", /^Line 2: .* is not a plain path/],
    ['["a/1"]', /^Line 1: .* is not a plain path/],
    ["- a/1", /^Line 1: .* is not a plain path/],
    ["host1\tdb7", /^Line 1: .* is not a plain path/],
    ["a/1\n\na/", /^Line 3: the path is "a\/"/],
    ['{"error":"busy"}', /^Line 1: .*unknown key "error"/],
  ])("%j is refused", (given, message) => expect(() => output(given)).toThrow(message));

  test("is refused past the most that a list may have", () => {
    expect(() => output(lines(MAX_LISTED + 5, (n) => `t${n}`))).toThrow(/^Line 200001: a list may have 200000/);
  });
});
