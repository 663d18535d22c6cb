import { inspect } from "node:util";
import { expect, test } from "vitest";
import { parseRuntimeEnv } from "../../../src/client/code/runtime-env.js";
import { recordThrown, reviveError } from "../../../src/protocol/values/thrown.js";
import { Secrets } from "../../../src/workers/secrets.js";

test.each([
  [{ pip: [] }, /Unknown option "pip"/],
  [{ env: { PORT: 80 } }, /"PORT" must be text or \{ fromNode: NAME \}, not 80/],
  [{ env: { "A=B": "" } }, /a name must be letters/],
  [{ env: { A: "x".repeat(70_000) } }, /larger than 64 KiB/],
  [{ packages: ["--global"] }, /a package must be NAME, NAME@VERSION or NAME@ADDRESS/],
  [{ packages: { a: "--global" } }, /the version of "a"/],
  [{ packages: ["a@1", "a@2"] }, /"a" twice/],
  [{ packages: ["a@file:../a"] }, /relative path/],
  [{ packages: ["heddle"] }, /each node has/],
  [{ files: ["/etc/hosts"] }, /no leading "\/"/],
  [{ files: ["s3://bucket"] }, /an address such as/],
  [{ files: "data" }, /must be a list/],
])("a wrong runtimeEnv is refused: %#", (given, message) => {
  expect(() => parseRuntimeEnv(given)).toThrow(message);
});

test("the way in which a runtimeEnv is written does not count", () => {
  const parse = (packages, files = []) => parseRuntimeEnv({ packages, files });
  expect(JSON.stringify(parse(["b", "@s/a@npm:c@^1"]))).toBe(
    JSON.stringify(parse({ "@s/a": "npm:c@^1", b: "latest" })),
  );
  expect(parse([], ["b/", "./a", "a/../../c", "!./d/", "b"]).files).toEqual(["!d", "../c", "a", "b"]);
});

test("a secret is hidden when it is cut, quoted, in an address or split into lines", () => {
  const long = "0123456789abcdefghijklmnop";
  const { hide } = new Secrets([long, 'p"w/d', "first\nsecond\n", ""]);
  for (let pad = 0; pad < 7; pad++) expect(hide(`${" ".repeat(pad)}${long.slice(3, 15)}…`).trim()).toBe("[secret]…");
  expect(hide(`${long} and ${long}, not 0123456`)).toBe("[secret] and [secret], not 0123456");
  expect(hide('p"w/d p\\"w/d p%22w%2Fd')).toBe("[secret] [secret] [secret]");
  expect(hide("the second line")).toBe("the [secret] line");
});

test("a secret is hidden in base64, wherever it starts, and in hex", () => {
  const secret = "k7Qz-not-for-storage-91xT";
  const { hide } = new Secrets([secret]);
  for (const user of ["", "a:", "ab:", "abc:"])
    expect(hide(`Basic ${btoa(user + secret)}`)).toMatch(/^Basic .{0,8}\[secret\].{0,4}$/);
  expect(hide(Buffer.from(secret).toString("hex"))).toBe("[secret]");
});

test("a secret is hidden in what an attempt has left behind", () => {
  const { hideIn } = new Secrets(["hunter2"]);
  const failure = { kind: "error", error: recordThrown("Failed", new Error("hunter2")), names: [] };
  expect(hideIn({ type: "late", text: "threw hunter2" }).text).toBe("threw [secret]");
  const { error } = hideIn({ type: "lingering", failure, isStuck: false }).failure;
  expect(inspect(reviveError(error))).toMatch(/^(?!.*hunter2).*\[secret\]/s);
});

test("a secret is hidden in every part of what was thrown", () => {
  const secret = "hunter2";
  const loop = { [secret]: new Map([[secret, new Set([secret])]]), inner: new Error(secret), re: new RegExp(secret) };
  const thrown = Object.assign(new TypeError(secret, { cause: secret }), { bytes: Buffer.from(secret), loop, n: 5 });
  loop.self = loop;
  const failure = { kind: "error", error: recordThrown("Failed", thrown), names: ["TypeError", secret] };
  const hidden = new Secrets([secret]).hideIn({ type: "failed", attempt: "a", failure }).failure;
  const error = reviveError(hidden.error);
  expect(inspect(error, { depth: 9 })).not.toContain(secret);
  expect(error.cause).toMatchObject({ name: "TypeError", cause: "[secret]", bytes: Buffer.from("[secret]"), n: 5 });
  expect(hidden.names).toEqual(["TypeError", "[secret]"]);
});
