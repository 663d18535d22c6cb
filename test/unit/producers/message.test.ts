import { deserialize, serialize } from "node:v8";
import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { nextTick } from "../../../src/protocol/cron.js";
import { stepOptions } from "../../../src/protocol/submissions.js";
import { RejectedError } from "../../../src/protocol/errors.js";
import { toJson } from "../../../src/protocol/values/json.js";
import { messageJsonSchema } from "../../../src/protocol/producers/producer-schema.js";
import { INLINE_LIMIT } from "../../../src/protocol/limits.js";
import { parseMessage } from "../../../src/protocol/producers/producer.js";

const single = (more) => ({ deployment: "d", task: "t", ...more });
const argsOf = (args) => deserialize(parseMessage(single({ args })).steps[0].args)[0];
const seeded = { seed: 17, numRuns: 300 };

test.each([
  [7, /^The message: expected object/],
  [single({ deployment: "a b" }), /^deployment: expected a deployment's name/],
  [single({ args: {} }), /^args: expected array/],
  [single({ args: [{ $bytes: "a!" }] }), /^args\[0\]\.\$bytes: expected base64/],
  [single({ args: [[{ $date: "01/02/2030" }]] }), /^args\[0\]\[0\]\.\$date: expected a date/],
  [single({ args: [{ $date: "2030-01-31T12:00:00" }] }), /with its time zone/],
  [single({ args: [{ $bigint: "1.5" }] }), /^args\[0\]\.\$bigint: /],
  [single({ args: [{ $float: "1e999" }] }), /^args\[0\]\.\$float: expected "NaN"/],
  [single({ options: { delay: { $date: "2030-01-31 12:00" } } }), /^options\.delay.*with its time zone/],
  [single({ args: [{ $file: "/etc/hosts" }] }), /^args\[0\]\.\$file: expected an address/],
  [single({ args: [{ $task: "a" }] }), /^args\[0\]\.\$task: the message has no task labelled "a"/],
  [single({ args: [{ $bytes: "", more: 1 }] }), /^args\[0\]: \$bytes must be its object's only key/],
  [single({ options: { cpus: 1 } }), /^options\.cpus: unknown field/],
  [single({ options: { timeout: "soon" } }), /^options\.timeout: it must be milliseconds or a duration/],
  [single({ args: [{ ["k".repeat(500_000)]: Array(30_000).fill({ $object: "a" }) }] }), /^args: it has too many/],
  [single({ options: { labels: { a: "x".repeat(100_000) } } }), /^options\.labels: .{1,510}$/],
  [single({ ttl: "long" }), /^ttl: it must be milliseconds/],
  [single({ replyTo: "submit" }), /^replyTo: expected the name of a BullMQ queue/],
  [{ deployment: "d", tasks: {} }, /^tasks: a graph has 1 to/],
  [{ deployment: "d", tasks: { a: { task: "t" }, b: { task: "t" } } }, /^result: it is missing/],
  [{ deployment: "d", tasks: { a: { task: "t" } }, result: "toString" }, /^result: the message has no task/],
  [{ deployment: "d", tasks: { a: { task: "t", args: [{ $task: "a" }] } } }, /cycle \(a needs a\)/],
  [JSON.parse('{"deployment":"d","tasks":{"__proto__":{"task":5}}}'), /^tasks\.__proto__\.task: expected string/],
])("a wrong message is refused with its field's path: %#", (message, cause) => {
  expect(() => parseMessage(message)).toThrow(cause);
});

test("the order of keys and the options do not make another request; the arguments do", () => {
  const { identity } = parseMessage(single({ args: [{ a: 1, b: 2 }] }));
  expect(parseMessage(single({ args: [{ b: 2, a: 1 }], options: { cpu: 2 }, ttl: 5 })).identity).toBe(identity);
  expect(parseMessage(single({ args: [{ a: 1, b: "2" }] })).identity).not.toBe(identity);
});

test("a chain of 10,000 tasks is put in order", () => {
  const link = (n) => [`t${n}`, { task: "t", args: n < 9999 ? [{ $task: `t${n + 1}` }] : [] }];
  const { steps, result } = parseMessage({
    deployment: "d",
    tasks: Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => link(n))),
  });
  expect([steps[0].path, steps[result].path, steps[result].inputs]).toEqual([
    "tasks.t9999.",
    "tasks.t0.",
    [{ step: 9998 }],
  ]);
});

test("an answer's value, sent back as an argument, is the value", () => {
  const key = fc.oneof(fc.string(), fc.constantFrom("$bytes", "$task", "$literal", "$ref", "$float"));
  const leaves = [
    fc.string(),
    fc.integer(),
    fc.double(),
    fc.bigInt(),
    fc.constant(null),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  ];
  const date = fc.date({ noInvalidDate: true });
  const value = fc.anything({ key, values: [...leaves, date], maxDepth: 3 });
  fc.assert(
    fc.property(value, (sent) => void expect(argsOf([JSON.parse(JSON.stringify(toJson(sent)))])).toEqual([sent])),
    seeded,
  );
});

test.each([
  ["2030-01-31 12:00:00Z"],
  ["2030-01-31T12:00:00+0000"],
  ["2030-01-31 13:00:00+01"],
  ["2030-01-31 06:30:00.000000 -0530"],
  ["2030-01-31t12:00:00,0z"],
  ["2030-01-31 12:00:00 UTC"],
  ["2030-01-31T12:00Z"],
  ["20300131T120000Z"],
])("the $date %s is read, as an argument and as a delay", ($date) => {
  const noon = new Date(Date.UTC(2030, 0, 31, 12));
  expect(argsOf([{ $date }])).toEqual([noon]);
  expect(stepOptions(parseMessage(single({ options: { delay: { $date } } })).steps[0].options).delay).toEqual(noon);
});

test.each(["2030-02-30", "2030-02-29T00:00:00Z", "2030-01-31 25:00Z", "2030-01-31 12:00:00", "20300131", "soon"])(
  "the $date %s is refused",
  ($date) => expect(() => argsOf([{ $date }])).toThrow(/\$date: expected a date/),
);

test("an error in an answer has its name, its fields, its cause and its members", () => {
  const member = Object.assign(new TypeError("a", { cause: NaN }), { status: 429 });
  const error = new AggregateError([member], "all failed");
  member.parent = error;
  expect(toJson(error)).toStrictEqual({
    name: "AggregateError",
    message: "all failed",
    errors: [{ name: "TypeError", message: "a", status: 429, parent: "[Circular]", cause: { $float: "NaN" } }],
  });
});

test("repeated parts count towards an answer's length, even empty ones", () => {
  const doubled = Array.from({ length: 40 }).reduce((inner) => [inner, inner], []);
  expect(() => toJson(doubled, 10_000)).toThrow(/too large as JSON/);
});

test("an answer has room for any value that is small enough to be inline, and for few more containers", () => {
  const most = (make) => Array.from({ length: Math.floor(INLINE_LIMIT / (serialize([make()]).length - 7)) }, make);
  for (const make of [() => ({}), () => [], () => true]) expect(toJson(most(make), 1_000_000)).toEqual(most(make));
  expect(() => toJson(new Array(40_000).fill([]), 1_000_000)).toThrow(/too large as JSON/);
});

test("any JSON is read or refused, and nothing else is thrown", () => {
  const field = fc.constantFrom("task", "args", "options", "tasks", "result", "ttl", "key", "retry", "version");
  fc.assert(
    fc.property(fc.dictionary(field, fc.jsonValue()), (fields) => {
      try {
        expect(parseMessage(single(fields)).steps).not.toHaveLength(0);
      } catch (error) {
        expect(error).toBeInstanceOf(RejectedError);
      }
    }),
    seeded,
  );
});

test("the JSON Schema takes both forms of a message and no unknown field", () => {
  const isValid = new Ajv2020({ validateFormats: false }).compile(messageJsonSchema());
  expect(isValid(single({ args: [1], key: "k", options: { cpu: 2 } }))).toBe(true);
  expect(isValid({ deployment: "d", result: "a", tasks: { a: { task: "t" } } })).toBe(true);
  expect([isValid(single({ colour: 1 })), isValid({ task: "t" })]).toEqual([false, false]);
});

describe("cron in a time zone", () => {
  function ticks(cron, from, count) {
    let time = Date.parse(from);
    return Array.from({ length: count }, () =>
      new Date((time = nextTick({ cron, tz: "Europe/Paris" }, time))).toISOString().slice(5, 16),
    );
  }

  test("a time that spring skips fires as the clocks jump", () => {
    expect(ticks("30 2 * * *", "2030-03-29T12:00:00Z", 3)).toEqual(["03-30T01:30", "03-31T01:00", "04-01T00:30"]);
  });

  test("a time that autumn repeats fires once", () => {
    expect(ticks("30 2 * * *", "2030-10-25T12:00:00Z", 3)).toEqual(["10-26T00:30", "10-27T00:30", "10-28T01:30"]);
  });

  test("the next tick is in the future at every moment of both nights", () => {
    for (const start of ["2030-03-30T23:00:00Z", "2030-10-26T23:00:00Z"]) {
      for (let time = Date.parse(start); time < Date.parse(start) + 4 * 3600e3; time += 17 * 60e3) {
        const wait = nextTick({ cron: "*/15 * * * *", tz: "Europe/Paris" }, time) - time;
        expect([wait > 0, wait <= 15 * 60e3]).toEqual([true, true]);
      }
    }
  });

  test.each([
    [{ cron: "61 * * * *", tz: "UTC" }, /is not a cron expression/],
    [{ cron: "* * * * *", tz: "Mars/Olympus" }, /is not a time zone/],
  ])("a wrong one is named: %j", (timetable, cause) => expect(() => nextTick(timetable, 0)).toThrow(cause));
});
