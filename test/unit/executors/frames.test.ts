import fc from "fast-check";
import { expect, test } from "vitest";
import { FRAME_LIMIT, frameReader, writeFrame } from "../../../src/workers/executor/foreign/frames.js";
import { decodeResult, encodeArguments } from "../../../src/workers/executor/foreign/values.js";

const QUICK = { seed: 8, numRuns: 200 };
const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));
const frame = fc.record({ json: fc.dictionary(fc.string(), fc.string({ unit: "grapheme" })), bytes });
const steps = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });
const streamOf = (frames) => Buffer.concat(frames.flatMap(({ json, bytes }) => writeFrame(json, [bytes])));

function readInSteps(stream, lengths) {
  const frames = [];
  const read = frameReader((each) => frames.push(each));
  try {
    for (let at = 0, step = 0; at < stream.length; step++)
      read(stream.subarray(at, (at += lengths[step % lengths.length])));
    return { frames };
  } catch (error) {
    return { frames, problem: error.message };
  }
}

test("frames read back the same, however the stream is cut", () => {
  const property = fc.property(fc.array(frame), steps, (frames, lengths) => {
    expect(readInSteps(streamOf(frames), lengths)).toEqual({ frames });
  });
  fc.assert(property, QUICK);
});

test("text after good frames is refused within nine bytes, and they are not lost", () => {
  const text = fc.string({ minLength: 9, maxLength: 9 });
  const property = fc.property(fc.array(frame), text, steps, (frames, garbage, lengths) => {
    const stream = Buffer.concat([streamOf(frames), Buffer.from(garbage)]);
    expect(readInSteps(stream, lengths)).toEqual({ frames, problem: expect.stringContaining("the limit is") });
  });
  fc.assert(property, QUICK);
});

test.each([
  ["0000000000000000", "does not start with a JSON object"],
  ["00100000000000005b", "does not start with a JSON object"],
  ["00000002000000007b7b", "not JSON"],
  ["00000007000000007b22ff223a317d", "not JSON in UTF-8"],
  ["0000000210000000", "the limit is"],
])("the frame %s is refused", (hex, problem) => {
  expect(readInSteps(Buffer.from(hex, "hex"), [1]).problem).toContain(problem);
});

test("arguments past the limit are refused before they are sent", () => {
  const part = Buffer.alloc(FRAME_LIMIT / 256);
  expect(() => writeFrame({}, Array(256).fill(part))).toThrow(/over the 256 MiB.*file\(\)/);
  expect(() => encodeArguments([Array(257).fill(part.toString("latin1"))])).toThrow(/over the 256 MiB/);
});

test("values read back as they were", () => {
  const key = fc.oneof(fc.string(), fc.constantFrom("$bytes", "$literal", "$file", "__proto__"));
  const number = fc.oneof(fc.double(), fc.constant(-0));
  const values = [bytes, number, fc.bigInt(), fc.string(), fc.date({ noInvalidDate: true }), fc.constant(null)];
  const property = fc.property(fc.anything({ key, values, maxKeys: 3 }), (value) => {
    const { json, bytes } = encodeArguments([value]);
    expect(decodeResult(JSON.parse(JSON.stringify(json)), Buffer.concat(bytes), {})).toEqual([value]);
  });
  fc.assert(property, QUICK);
});

test.each([
  { $bytes: [1, 2] },
  { $bytes: [-1, 1] },
  { $bigint: "1.5" },
  { $date: "soon" },
  { $float: "" },
  { $what: "x" },
])("the result %j is refused", (json) =>
  expect(() => decodeResult(json, Buffer.alloc(2), {})).toThrow(/no valid \$ form/),
);

test("a frame says if one of its numbers is not as it was written", () => {
  const text = Buffer.from('{"value":[9007199254740993]}');
  const { frames } = readInSteps(Buffer.concat([Buffer.of(0, 0, 0, text.length, 0, 0, 0, 0), text]), [7]);
  expect(frames[0].changed).toEqual({ path: ["value", 0], problem: expect.stringContaining("$bigint") });
});

test("an argument that contains itself is refused", () => {
  const loop = [];
  loop.push(loop);
  expect(() => encodeArguments([loop])).toThrow(/contains itself/);
});
