import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { deploy, rows } from "./support.js";

let cluster;
beforeAll(async () => {
  cluster = await TestCluster.start();
  await deploy(cluster, "demo");
});
afterAll(() => cluster.stop());

const jsonLines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const sum = (n) => JSON.stringify({ task: "add", args: [n, 1] });

test("submit takes a task with arguments, each JSON or text", async () => {
  const printed = await succeed(
    cluster,
    "submit",
    "demo",
    "echo",
    "1",
    "two words",
    '{"$bigint":"3"}',
    "--key",
    "k",
    "--wait",
  );
  expect(jsonLines(printed)).toEqual([{ key: "k", ok: true, value: [1, "two words", { $bigint: "3" }] }]);
});

test("submit passes on numbers as they were written, and result needs no codec", async () => {
  const [{ value }] = jsonLines(
    await succeed(cluster, "submit", "demo", "echo", "[-0, 1152921504606846976]", "--wait"),
  );
  expect(value).toEqual([[{ $float: "-0" }, { $float: "1152921504606847000" }]]);
  const { code, stderr } = await cluster.heddle(["submit", "demo", "echo", "9007199254740993"]).ended;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/args\[0\]: .*\$bigint.* Nothing was sent/)]);
  await succeed(cluster, "submit", "demo", "links", "1", "--key", "links");
  expect(jsonLines(await succeed(cluster, "result", "links", "--wait"))[0].value).toEqual(["s3://bucket/key"]);
});

test("without --wait it prints the key, and result tells how that stands", async () => {
  const gate = join(cluster.dir, "gate");
  const [{ key }] = jsonLines(await succeed(cluster, "submit", "demo", "gated", gate, "late"));
  const early = await cluster.heddle(["result", key]).ended;
  expect([early.code, jsonLines(early.stdout)]).toEqual([
    2,
    [expect.objectContaining({ key, state: expect.any(String) })],
  ]);
  writeFileSync(gate, "");
  expect(jsonLines(await succeed(cluster, "result", key, "--wait"))).toEqual([{ key, ok: true, value: "late" }]);
  expect(await cluster.heddle(["result", "nobody"]).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is unknown"),
  });
});

test.each([
  ["clean lines", `${sum(1)}\n${sum(2)}\n`],
  ["a BOM, CRLF and blank lines", `\uFEFF\r\n${sum(1)}\r\n\r\n  \r\n${sum(2)}`],
  ["UTF-16", Buffer.from(`\uFEFF${sum(1)}\r\n${sum(2)}\r\n`, "utf16le")],
  ["an array over several lines", `\uFEFF[\r\n${sum(1)},\r\n${sum(2)}\r\n]\r\n`],
])("a file with %s gives the same answers", async (_, content) => {
  const file = join(cluster.dir, "messages.jsonl");
  writeFileSync(file, content);
  const { code, stdout, stderr } = await cluster.heddle(["submit", file, "--deployment", "demo", "--wait"]).ended;
  expect([
    code,
    jsonLines(stdout)
      .map(({ value }) => value)
      .sort(),
  ]).toEqual([0, [2, 3]]);
  expect(stderr).toContain("2 of 2 answered, 0 failed");
  expect((await cluster.keys()).filter((key) => key.includes("answers-"))).toEqual([]);
});

test("standard input works too, and a failed task makes the exit 1", async () => {
  const input = `${sum(1)}\n${JSON.stringify({ task: "failsUntil", args: ["/nothing"] })}\n`;
  const { code, stdout } = await cluster.heddle(["submit", "-", "--deployment", "demo", "--wait"], { input }).ended;
  expect([
    code,
    jsonLines(stdout)
      .map(({ ok }) => ok)
      .sort(),
  ]).toEqual([1, [false, true]]);
});

test.each([
  [`${sum(1)}\n\n{"task": oops}`, /line 3: The message is not JSON/],
  [`${sum(1)}\n{"task":"add","options":{"cpu":-1}}`, /line 2: options\.cpu: /],
  [`${sum(1)}\n{"task":"ad"}`, /line 2: task: deployment "demo" has no task "ad"/],
  [`${sum(1)}\n{"task":"add","args":[1e999]}`, /line 2: args\[0\]: a double cannot hold 1e999/],
  ["\n", /has no message/],
])("a bad line is named, and nothing is sent: %#", async (input, sentence) => {
  const before = await rows(cluster, "tickets");
  const { code, stderr } = await cluster.heddle(["submit", "--deployment", "demo"], { input }).ended;
  expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(sentence)]]);
  expect(await rows(cluster, "tickets")).toBe(before);
});

test("a task's value cannot steer the terminal through submit or result", async () => {
  // The 8-bit form of "clear the screen".
  const CLEAR = "\x9b2J";
  for (const args of [
    ["submit", "demo", "echo", CLEAR, "--key", "clear", "--wait"],
    ["result", "clear"],
  ]) {
    const printed = await succeed(cluster, ...args);
    expect(printed).not.toContain(CLEAR);
    expect(JSON.parse(printed)).toEqual({ key: "clear", ok: true, value: [CLEAR] });
  }
});
