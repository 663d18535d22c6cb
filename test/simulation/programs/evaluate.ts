// The plain evaluation of a program, with no cluster.
import { digest, meaning, needsOf } from "./meanings.js";
import { OPERATIONS } from "./operations.js";

function evaluateBody(operations, frame) {
  for (const operation of operations) OPERATIONS[operation.kind].evaluate?.(operation, frame);
}

/** The meanings of a call's outputs. */
function evaluateCall(site, inputs, refs) {
  const frame = { slots: [...refs], read: [...inputs], call: evaluateCall };
  evaluateBody(site.operations, frame);
  const { slots, read } = frame;
  const fails = site.fault?.times === Infinity || read.some(({ text }) => text === null);
  const needs = [site, ...needsOf(read)];
  const makers = [site];
  return site.results.map((result, index) => {
    if (fails) return meaning(null, needs, { makers });
    const target = slots[result.alias];
    if (target) return meaning(target.text, [...needs, ...target.needs], { inside: target.inside, makers });
    const text = digest(site.id, index, ...read.map((each) => each.text));
    const output = meaning(text, needs, { inside: slots[result.refs[0]], makers });
    if (result.circular) output.inside ??= output;
    return output;
  });
}

/** Notes on each operation that reads a ref what it should find, and on each site whether it may be cancelled. */
export function evaluateProgram(program) {
  evaluateBody(program.operations, { slots: [], read: [], call: evaluateCall });
  return program;
}
