import { types } from "node:util";
import { deserialize } from "node:v8";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { TimeoutError } from "../../../src/protocol/errors.js";
import { recordThrown, reviveError } from "../../../src/protocol/values/thrown.js";
import { copy, decode, encode, findIn, placeIn, PLACES } from "../support/values.js";

const SEEDED = { seed: 18, numRuns: 100 };
const thrown = (error) => reviveError(recordThrown("Failed", error)).cause;

const { error: errors } = fc.letrec((tie) => {
  const part = fc.oneof({ maxDepth: 2 }, fc.oneof(fc.string(), fc.double(), fc.bigInt()), tie("error"));
  const parts = {
    Class: fc.constantFrom(Error, TypeError, RangeError, TimeoutError, AggregateError),
    message: fc.string(),
    members: fc.array(part, { maxLength: 2 }),
    options: fc.record({ cause: part }, { requiredKeys: [] }),
    fields: fc.record({ name: fc.string(), status: part }, { requiredKeys: [] }),
    isFrozen: fc.boolean(),
  };
  const error = fc.record(parts).map(({ Class, message, members, options, fields, isFrozen }) => {
    const made = Class === AggregateError ? new Class(members, message, options) : new Class(message, options);
    Object.assign(made, fields, { stack: "at " + message });
    return isFrozen ? Object.freeze(made) : made;
  });
  return { error };
});

/** All that there is to an error, since matchers pass over some of it. */
function spelled(error) {
  if (!(error instanceof Error)) return error;
  const { constructor, name, message, stack } = error;
  const parts = [error.cause, error.status, ...(error.errors ?? [])].map(spelled);
  return [constructor, name, message, stack, Object.keys(error).sort(), parts];
}

describe.each([
  ["returned", copy],
  ["thrown", thrown],
])("an error that is %s", (_, carry) => {
  test("keeps its class, name, stack, fields, cause and members, wherever it is", () => {
    const property = fc.property(fc.array(fc.constantFrom(...PLACES), { maxLength: 3 }), errors, (places, error) => {
      expect(spelled(findIn(places, carry(placeIn(places, error))))).toEqual(spelled(error));
    });
    fc.assert(property, SEEDED);
  });

  test("keeps what its class and its getters give, and its hidden fields stay hidden", () => {
    class HttpError extends RangeError {
      #status = 429;
      get status() {
        return this.#status;
      }
    }
    HttpError.prototype.name = "HttpError";
    const got = carry(Object.defineProperty(new HttpError("slow"), "issues", { value: [1] }));
    expect(got).toBeInstanceOf(RangeError);
    expect([got.name, got.status, got.issues, Object.keys(got)]).toEqual(["HttpError", 429, [1], []]);
  });

  test("is still a DOMException", () => {
    const got = carry(AbortSignal.abort().reason);
    expect([got instanceof DOMException, got.name, got.code]).toEqual([true, "AbortError", 20]);
    expect(got.message).toBe(AbortSignal.abort().reason.message);
  });

  test("has a description for a part of a field that cannot cross", () => {
    const got = carry(Object.assign(new Error(), { config: { retries: 3, adapter() {} } }));
    expect(got.config).toEqual({ retries: 3, adapter: "[Function: adapter]" });
  });
});

test("what an error's field shares with the rest of a value is still refused there", () => {
  const config = { adapter() {} };
  expect(() => encode([Object.assign(new Error(), { config }), config])).toThrow("value[1].adapter is a function");
});

test("an error may be its own cause", () => {
  const error = new Error("again", { cause: {} });
  const got = copy((error.cause.error = error));
  expect(got.cause.error).toBe(got);
});

test("V8 is given no error to write, since its versions disagree on how", () => {
  const error = Object.freeze(new Error("cold", { cause: new Error("root") }));
  const hasError = (value) =>
    types.isNativeError(value) || (Object(value) === value && Object.values(value).some(hasError));
  const written = [encode(error).bytes.subarray(1), recordThrown("Failed", { error }).cause].map(deserialize);
  expect(written.map(hasError)).toEqual([false, false]);
});

test("errors that format 1 stored are read", () => {
  const value = "/w9BAXJSbSIDZmFycyIFc3RhY2tjbyILJGhlZGRsZS5yZWYiAWF7AS4kAAE=";
  const [returned] = decode({ bytes: Buffer.from(value, "base64"), refs: ["a"] });
  expect(spelled(returned)).toEqual([RangeError, "RangeError", "far", "stack", [], ["a", undefined]]);

  const chain =
    "/w9BAm8iBG5hbWUiDkFnZ3JlZ2F0ZUVycm9yIgdtZXNzYWdlIgNhbGwiBXN0YWNrIgVzdGFjayIGZmllbGRzQQJBAiIGc3RhdHVzSe4HJAACQQIiBmVycm9yc2EBSQByVG0iAWFzIgVzdGFjay5AAQEkAAIkAAJ7BG8iBXZhbHVlSQ57ASQAAg==";
  const { cause } = reviveError({ code: "TASK_FAILED", message: "", cause: Buffer.from(chain, "base64") });
  expect(cause).toMatchObject({ name: "AggregateError", message: "all", status: 503, cause: 7 });
  expect(cause.errors).toEqual([new TypeError("a")]);
});
