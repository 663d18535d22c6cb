import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CancelledError, TaskError } from "../../../src/protocol/errors.js";
import { parseEnvelope } from "../../../src/protocol/wire/envelopes.js";
import { namesAlong, recordThrown, reviveError, stackOf } from "../../../src/protocol/values/thrown.js";
import { pack } from "../../../src/protocol/wire/wire.js";

fc.configureGlobal({ seed: 1, numRuns: 300 });

/** The error that a driver gets, after its report has passed the replica's checks. */
function carry(thrown) {
  const failure = { kind: "error", error: recordThrown('Task "f" failed', thrown), names: namesAlong(thrown) };
  const messages = [{ type: "failed", attempt: "1", failure }];
  const batch = parseEnvelope(pack({ kind: "batch", sender: "p.1", address: "a", confirmed: 0, seq: 1, messages }));
  expect(batch.messages[0].reason).toBeUndefined();
  return reviveError(batch.messages[0].failure.error);
}

function chainOf(error) {
  return error ? [error, ...chainOf(error.cause)] : [];
}

test("an error keeps its name, message, stack, properties and causes", () => {
  class HttpError extends Error {
    name = "HttpError";
    status = 503;
  }
  const thrown = new HttpError("unavailable", { cause: new RangeError("port") });
  const error = carry(thrown);
  expect(error).toBeInstanceOf(TaskError);
  expect(error.message).toBe('Task "f" failed: HttpError: unavailable');
  expect(error.cause).toMatchObject({ name: "HttpError", message: "unavailable", stack: thrown.stack, status: 503 });
  expect(error.cause.cause).toBeInstanceOf(RangeError);
});

test("heddle's own errors keep their class, and an error from another realm its name", () => {
  expect(carry(new CancelledError("stop")).cause).toBeInstanceOf(CancelledError);
  expect(carry(runInNewContext("new TypeError('far')")).cause).toBeInstanceOf(TypeError);
});

test("anything can be thrown, or be a property of an error", () => {
  fc.assert(
    fc.property(fc.anything({ withBigInt: true, withMap: true, maxDepth: 2 }), (value) => {
      expect(carry(value).cause).toEqual(value);
      expect(carry(Object.assign(new Error(), { detail: value })).cause.detail).toEqual(value);
    }),
  );
});

test("a property that cannot cross, or is large, is described", () => {
  const { cause } = carry(Object.assign(new Error(), { retry() {}, body: "x".repeat(1e6) }));
  expect([cause.retry, cause.body.length]).toEqual(["[Function: retry]", 513]);
});

test("of a property with a part that cannot cross, the rest is kept", () => {
  const { cause } = carry(Object.assign(new Error(), { response: { status: 429, json() {}, url: new URL("a:b") } }));
  expect(cause.response).toEqual({ status: 429, json: "[Function: json]", url: expect.stringContaining("a:b") });
});

test("the members of an AggregateError are kept while there is room, and the rest are counted", () => {
  const members = Array.from({ length: 5000 }, (_, index) => Object.assign(new Error("down"), { index }));
  const { errors } = carry(new AggregateError(members)).cause;
  const kept = errors.slice(0, -1);
  expect(kept.length).toBeGreaterThan(100);
  expect(kept.map(({ index }) => index)).toEqual([...kept.keys()]);
  expect(errors.at(-1)).toBe(`… ${5000 - kept.length} more`);
});

test("of a long cause chain both ends are kept", () => {
  const thrown = Array.from({ length: 50 }).reduce((cause, _, depth) => new Error(`${depth}`, { cause }), undefined);
  const messages = chainOf(carry(thrown).cause).map(({ message }) => Number(message));
  expect(messages).toEqual([49, 48, 47, 46, 3, 2, 1, 0]);
});

test("an error that passes up through many tasks keeps a short message that names its root", () => {
  let error = new Error("root");
  for (let depth = 0; depth < 50; depth++) error = carry(error);
  expect(error.message).toBe('Task "f" failed: Task "f" failed: Error: root');
});

test("retryOn sees the names and codes along the chain", () => {
  const thrown = new TypeError("fetch failed", { cause: Object.assign(new Error(), { code: "ECONNRESET" }) });
  expect(namesAlong(thrown)).toEqual(["TypeError", "Error", "ECONNRESET"]);
});

function errorWith(key, descriptor) {
  return Object.defineProperty(new Error("odd"), key, { enumerable: true, ...descriptor });
}

function refuse() {
  throw new Error("Not readable.");
}

function ownCause() {
  const error = new Error("again", { cause: null });
  return Object.assign(error, { cause: error });
}

function ownMember() {
  const error = new AggregateError([]);
  error.errors.push(error, error);
  return error;
}

function revoked() {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}

test.each([
  ["is its own cause", ownCause],
  ["holds an error that is its own cause", () => errorWith("inner", { value: ownCause() })],
  ...["detail", "name", "message", "stack", "code", "cause"].map((key) => [
    `throws when its ${key} is read`,
    () => errorWith(key, { get: refuse }),
  ]),
  ["has a symbol for a name", () => errorWith("name", { value: Symbol("name") })],
  ["has a message that cannot become text", () => errorWith("message", { value: Object.create(null) })],
  ["has a huge name", () => errorWith("name", { value: "x".repeat(5e6) })],
  ["has a huge key", () => errorWith("x".repeat(5e6), { value: 1 })],
  ["is a revoked proxy", revoked],
  ["holds a revoked proxy", () => errorWith("inner", { value: revoked() })],
  ["is its own member", ownMember],
  ["has very many large fields", () => Object.assign(new Error(), Array(1000).fill("🧵".repeat(20_000)))],
  [
    "holds a deep value",
    () => errorWith("deep", { value: Array.from({ length: 2500 }).reduce((next) => ({ next }), 0) }),
  ],
])("a thrown value that %s still arrives as a TaskError", (_, make) => {
  expect(carry(make())).toBeInstanceOf(TaskError);
});

test("one unreadable property does not cost the others", () => {
  const { cause } = carry(Object.assign(errorWith("detail", { get: refuse }), { status: 503 }));
  expect(cause).toMatchObject({ message: "odd", status: 503 });
});

test("the stacks along a cause chain are read back, and a damaged cause has none", () => {
  const record = recordThrown("Task failed", new Error("outer", { cause: new RangeError("inner") }));
  expect(stackOf(record)).toMatch(/^Error: outer\n +at .*\nCaused by: RangeError: inner\n +at /s);
  expect(stackOf(recordThrown("Task failed", "text"))).toBeNull();
  expect(stackOf({ ...record, cause: new Uint8Array([1, 2]) })).toBeNull();
});
