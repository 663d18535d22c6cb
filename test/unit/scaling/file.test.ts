import { expect, test } from "vitest";
import { fillArgv } from "../../../src/autoscaler/argv.js";
import { parseScalingFile } from "../../../src/autoscaler/file.js";
import { readScaling } from "../../../src/cli/scaling/node-types.js";

const parse = (text) => parseScalingFile(Buffer.from(text));
const FILE = `
start: [sh, -c, 'boot {type} \${name} "$@"', "{name}", "{flags}"]
types:
  a:
    cpus: 0.5
    memory: 1Ki
    resources: { gpu: 1 }
    labels: { zone: "eu; $(x) {name}" }
    max: 2
`;

test("a type's flags reach its command as they are", () => {
  const [{ start, flags }] = parse(FILE).types;
  expect(fillArgv(start, { name: "a-1", type: "a", partition: "default" }, flags)).toEqual([
    ...["sh", "-c", 'boot a ${name} "$@"', "a-1", "--cpus", "0.5", "--memory", "1024", "--resource=gpu=1"],
    ...["--label=zone=eu; $(x) {name}", "--label=heddle/node-type=a"],
  ]);
});

test("a BOM, CRLF and UTF-16 read like a clean file", () => {
  const saved = `\uFEFF${FILE.replaceAll("\n", "\r\n")}`;
  expect(parse(saved)).toEqual(parse(FILE));
  expect(parseScalingFile(Buffer.from(saved, "utf16le"))).toEqual(parse(FILE));
});

test.each([
  ["", /^Line 1: there is no node type/],
  ["types:\n  a: { cpus: 1 }", /^Line 2: types.a has no max/],
  ["types:\n  a:\n    cpu: 1", /^Line 3: .*unknown key "cpu"/],
  ["types:\n  a: { cpus: 0, max: 1 }", /^Line 2: types.a.cpus must be above 0/],
  ["types:\n  a b: { cpus: 1, max: 1 }", /^Line 2: A type's name/],
  ["types:\n  a: { cpus: 1, max: 1, min: 2 }", /^Line 2: .*above its max/],
  ["types:\n  a: { cpus: 1, max: 2, min: 2 }\nmax: 1", /^Line 3: max is 1, but/],
  ["types:\n  a: { cpus: 1, max: 1 }\nidle: 60", /^Line 3: idle must .* have a unit/],
  ["types:\n  a: { cpus: 1, max: 1, labels: { heddle/node-type: b } }", /^Line 2: .*heddle's own/],
  ["\nstart: [boot, {name}]", /^Line 2: .*in quotes/],
  ["\nstart: boot {nmae}", /^Line 2: start has the unknown placeholder \{nmae\}/],
  ["\nstop: halt && true", /^Line 2: stop has "&", but no shell reads it/],
])("%j is refused with its line", (text, error) => expect(() => parse(text)).toThrow(error));

test("flags that contradict each other or a file are refused", () => {
  expect(() => readScaling("nodes.yaml", { startTimeout: 1 })).toThrow("--start-timeout cannot be given with a file");
  expect(() => readScaling(undefined, { min: "3", max: "2" })).toThrow("--min is above --max");
  expect(() => readScaling(undefined, { start: "boot" })).toThrow("give --max");
});
