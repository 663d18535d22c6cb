import { expect, test } from "vitest";
import { readTrace, TRACE_PATTERN, traceHeaders } from "../../../src/protocol/trace.js";

const PARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

test.each([
  PARENT.toUpperCase(),
  PARENT.slice(0, -1),
  `${PARENT}-more`,
  PARENT.replace("00", "ff"),
  `00-${"0".repeat(32)}-00f067aa0ba902b7-01`,
  PARENT.replace("00f067aa0ba902b7", "0".repeat(16)),
  null,
  7,
])("the traceparent %j is ignored, with its tracestate", (text) => expect(readTrace(text, "a=1")).toBeUndefined());

test("a later version is read as far as this one goes", () => {
  expect(readTrace(` ${PARENT.replace("00", "cc")}-more `)).toBe(PARENT);
});

test.each([
  [" a=1 ,, t@b=x y", "a=1,t@b=x y"],
  ["a=1,B=2", undefined],
  ["a=é", undefined],
  [Array.from({ length: 33 }, (_, index) => `k${index}=1`).join(), undefined],
  [`a=${"1".repeat(256)},b=${"2".repeat(256)},c=3`, `a=${"1".repeat(256)},c=3`],
])("the tracestate %j is tidied, cut or left out", (given, tracestate) => {
  expect(traceHeaders(readTrace(PARENT, given))).toEqual({ traceparent: PARENT, tracestate });
  expect(readTrace(PARENT, given)).toMatch(TRACE_PATTERN);
});
