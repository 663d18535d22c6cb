// Input that is nearly right reaches deeper into a parser than random input does.
import fc from "fast-check";
import { expect, test } from "vitest";
import { ObjectLostError, RejectedError, UsageError } from "../../../src/protocol/errors.js";
import { messageText, parseJson, parseMessage } from "../../../src/protocol/producers/producer.js";
import { parseAmount, plainAmount } from "../../../src/protocol/resources.js";
import { decodeTenantFile, parseTenantFile } from "../../../src/config/tenant-file/index.js";
import { parseDuration, parseSize } from "../../../src/protocol/units.js";
import { decodeValue, encodeValue } from "../../../src/protocol/values/values.js";
import { frameReader, writeFrame } from "../../../src/workers/executor/foreign/frames.js";
import { decodeResult } from "../../../src/workers/executor/foreign/values.js";
import { framer, unframer } from "../../../src/workers/framing.js";

fc.configureGlobal({ seed: 1, numRuns: 500 });

const edit = fc.record({ at: fc.nat(), cut: fc.nat(2), put: fc.uint8Array({ maxLength: 2 }) });

function mutated(samples) {
  return fc.tuple(samples, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([sample, edits]) =>
    edits.reduce((bytes, { at, cut, put }) => {
      const start = at % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, start), put, bytes.subarray(start + cut)]);
    }, Buffer.from(sample)),
  );
}

/** Some inputs must be read and some refused, or the inputs miss the parser. */
function expectReadOrRefused(inputs, read, Refusal, message = /\w/) {
  const outcomes = new Set();
  const property = fc.property(inputs, (input) => {
    try {
      read(input);
      outcomes.add("read");
    } catch (error) {
      if (!(error instanceof Refusal) || !message.test(error.message)) throw error;
      outcomes.add("refused");
    }
  });
  fc.assert(property);
  expect(outcomes).toEqual(new Set(["read", "refused"]));
}

test("a damaged value is read, or is lost", () => {
  const values = fc.anything({ withBigInt: true, withDate: true, withMap: true, withTypedArray: true, maxDepth: 2 });
  const encoded = values.map((value) => encodeValue(value, () => undefined, String).bytes);
  expectReadOrRefused(mutated(encoded), (bytes) => decodeValue({ bytes, refs: ["a"] }, String), ObjectLostError);
});

const tag = fc.constantFrom("$bytes", "$date", "$bigint", "$float", "$literal", "$task", "$object", "$ref", "a");
const contents = [fc.string(), fc.integer(), fc.constantFrom(null, "1", "a", "2030-01-31", [0, 1])];
const tagged = fc.anything({ key: tag, values: contents, maxKeys: 2, maxDepth: 3 });

test("a damaged message is read, or is rejected", () => {
  const tasks = { a: { task: "t", options: { cpu: 2, timeout: "30s" } }, b: { task: "t", args: [{ $task: "a" }] } };
  const texts = fc.constantFrom({ tasks }, { task: "t", args: ["some text to damage"], ttl: "1h" });
  const inputs = mutated(texts.map((work) => JSON.stringify({ deployment: "d", ...work })));
  expectReadOrRefused(inputs, (bytes) => parseMessage(parseJson(messageText(bytes))), RejectedError);
});

test("any $ forms in a message are read, or are rejected", () => {
  const read = (arg) =>
    parseMessage({ deployment: "d", tasks: { a: { task: "t" }, b: { task: "t", args: [arg] } }, result: "b" });
  expectReadOrRefused(tagged, read, RejectedError);
});

test("any options in a message are read, or are rejected", () => {
  const name = fc.constantFrom(
    "cpu",
    "memory",
    "resources",
    "labels",
    "timeout",
    "delay",
    "retries",
    "priority",
    "targets",
  );
  const options = fc.dictionary(name, fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 });
  expectReadOrRefused(options, (options) => parseMessage({ deployment: "d", task: "t", options }), RejectedError);
});

test("any $ forms in a foreign executor's result are read, or are rejected", () => {
  expectReadOrRefused(tagged, (json) => decodeResult(json, Buffer.alloc(2), {}), RejectedError);
});

test("a foreign executor's damaged frame is read, or its fault is named", () => {
  const frames = fc.string().map((text) => Buffer.concat(writeFrame({ text }, [Buffer.from(text)])));
  expectReadOrRefused(mutated(frames), (bytes) => frameReader(() => {})(bytes), Error, /^a frame /);
});

test("a JavaScript executor that dies in the middle of a frame gives only the whole ones", () => {
  const reports = fc.array(fc.record({ type: fc.constant("log"), attempt: fc.string(), text: fc.string() }));
  const property = fc.property(reports, fc.nat(), (sent, position) => {
    const frames = sent.map(framer());
    const stream = Buffer.concat(frames);
    const end = position % (stream.length + 1);
    const received = [];
    unframer((report) => received.push(report))(stream.subarray(0, end));
    let length = 0;
    expect(received).toEqual(sent.filter((_, index) => (length += frames[index].length) <= end));
  });
  fc.assert(property);
});

// Its node ends an executor whose pipe makes the reader throw.
test("a JavaScript executor's damaged frames are read or throw, and never hang", () => {
  const streams = fc.array(fc.string(), { minLength: 1 }).map((texts) => {
    const frame = framer();
    return Buffer.concat(texts.map((text) => frame({ type: "log", attempt: "a", text })));
  });
  expectReadOrRefused(mutated(streams), (bytes) => unframer(() => {})(bytes), Error);
});

test("a foreign result that is nested without end is refused", () => {
  const deep = JSON.parse(`${"[".repeat(20_000)}${"]".repeat(20_000)}`);
  expect(() => decodeResult(deep, Buffer.alloc(0), {})).toThrow(/nested too deeply/);
});

const tenantFile = (name, quantity) =>
  `partitions: [{name: default, queues: [{name: root, queues: [{name: a, resources: {max: {${name}: "${quantity}"}}}]}]}]`;

test("a damaged tenant file is read, or is refused", () => {
  const inputs = mutated(fc.constant(tenantFile("memory", "10Gi")));
  expectReadOrRefused(inputs, (bytes) => parseTenantFile(decodeTenantFile(bytes)), UsageError);
});

test("any quantity in a tenant file is read, or is refused", () => {
  const quantity = fc.string({ unit: fc.constantFrom(..."019. -mkKMEi", "9999999999"), maxLength: 4 });
  const inputs = fc.tuple(fc.constantFrom("vcore", "memory", "gpu"), quantity);
  expectReadOrRefused(inputs, (pair) => parseTenantFile(tenantFile(...pair)), UsageError);
});

test("anything is an amount of a resource, or is refused", () => {
  const inputs = fc.tuple(fc.constantFrom("cpu", "memory", ""), fc.anything());
  const read = ([name, value]) => expect(Number.isSafeInteger(parseAmount(name, value, "it"))).toBe(true);
  expectReadOrRefused(inputs, read, UsageError);
});

test("amounts, sizes and durations read back exactly", () => {
  const property = fc.property(fc.nat(), fc.nat(59), (count, small) => {
    expect(parseAmount("cpu", plainAmount("cpu", count), "it")).toBe(count);
    expect(parseSize(`${count}Ki`, "it")).toBe(count * 1024);
    expect(parseDuration(`${count}m ${small}s${small}ms`, "it")).toBe(count * 60_000 + small * 1001);
  });
  fc.assert(property);
});
