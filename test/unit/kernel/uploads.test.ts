// The placement that keeps a workflow's chains of large files on their nodes.
import { expect, test } from "vitest";
import { scenario } from "../support/kernel.js";

/** Node b is uploading an output, and a task is ready whose input, a second's fetch, is on the busy node a. */
function whileUploading() {
  const sim = scenario({ nodes: ["a", "b"] });
  sim.submit({ inputs: [sim.object("1M", "a")] });
  const producer = sim.submit();
  sim.report(producer, "computed");
  return { sim, producer, stranger: sim.submit({ inputs: [sim.object("25M", "a")] }) };
}

test("a node that is uploading is kept for the reader of its output", () => {
  const { sim, producer, stranger } = whileUploading();
  const reader = sim.submit({ inputs: [producer] });
  sim.pass(2000);
  sim.finish(producer, sim.nodes.b.blob("100M"));
  expect([sim.nodeOf(reader), sim.nodeOf(stranger)]).toEqual(["b", undefined]);
});

test("a slow upload does not keep its node idle for ever", () => {
  const { sim, stranger } = whileUploading();
  sim.pass(4000);
  expect(sim.nodeOf(stranger)).toBe("b");
});
