import fc from "fast-check";
import { expect, test } from "vitest";
import { packRow, unpackRow } from "../../../src/protocol/wire/wire.js";
import { joinOperands } from "../../../src/store/operands.js";
import { framer, unframer } from "../../../src/workers/framing.js";

const bytes = fc.uint8Array({ maxLength: 600, size: "max" }).map((array) => Buffer.from(array));
const text = fc.oneof(fc.string({ maxLength: 400, size: "max" }), fc.string({ unit: "grapheme" }));
const { row } = fc.letrec((tie) => ({
  row: fc.array(tie("field"), { maxLength: 20 }),
  field: fc.oneof(
    { maxDepth: 2 },
    text,
    bytes,
    fc.maxSafeInteger(),
    fc.nat(300),
    fc.constantFrom(null, true, false, 0.5, { a: 1 }),
    tie("row"),
  ),
}));

test("a commit's operands read back as the rows, ids and bytes that they were", () => {
  const property = fc.property(fc.array(fc.oneof(text, bytes, row)), (operands) => {
    let rest = joinOperands(operands);
    for (const operand of operands) {
      const written = rest.subarray(4, 4 + rest.readUInt32LE());
      if (Array.isArray(operand)) expect(unpackRow(written)).toEqual(unpackRow(packRow(operand)));
      else expect(written).toEqual(Buffer.from(operand));
      rest = rest.subarray(4 + written.length);
    }
    expect(rest).toHaveLength(0);
  });
  fc.assert(property, { seed: 1 });
});

test("an executor's reports arrive whole, however the stream is cut", () => {
  const id = fc.stringMatching(/^[a-z0-9-]{1,20}$/);
  const output = fc.record({ kind: fc.constant("inline"), bytes, refs: fc.array(id, { maxLength: 1 }) });
  const report = fc.oneof(
    fc.record({
      type: fc.constant("finished"),
      attempt: id,
      millis: fc.nat(),
      outputs: fc.array(output, { maxLength: 2 }),
      next: fc.option(id, { nil: undefined }),
    }),
    fc.record({ type: fc.constant("log"), attempt: id, text }),
  );
  const property = fc.property(fc.array(report), fc.integer({ min: 1, max: 300 }), (reports, cut) => {
    const stream = Buffer.concat(reports.map(framer()));
    const received = [];
    const read = unframer((each) => received.push(each));
    for (let at = 0; at < stream.length; at += cut) read(stream.subarray(at, at + cut));
    expect(received).toEqual(reports);
  });
  fc.assert(property, { seed: 1 });
});
