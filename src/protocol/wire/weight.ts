// Estimates of packed sizes. They bound batches and commits without packing anything twice.
import { weighTerms } from "../call-terms.js";
import type { Step, Submission } from "../submissions.js";
import type { Call, Message, Output } from "../messages.js";

const ID = 32;
/** Counted for each record, so that a cap on bytes also caps the number of records. */
export const RECORD_WEIGHT = 256;

function weighOutput(output: Output): number {
  if (output.kind === "alias" || output.kind === "packed") return RECORD_WEIGHT;
  return RECORD_WEIGHT + output.refs.length * ID + (output.kind === "inline" ? output.bytes.length : 0);
}

function weighCall(call: Call, returns: number): number {
  const bytes = (call.args?.length ?? 0) + (call.trace?.length ?? 0) + (call.key?.name.length ?? 0);
  const ids = call.inputs.length + call.refs.length + (call.key?.refs.length ?? 0);
  return RECORD_WEIGHT * (1 + returns) + bytes + ids * ID + weighTerms(call.terms);
}

export function weigh(message: Message): number {
  switch (message.type) {
    case "submit":
      return message.calls.reduce((sum, call) => sum + weighCall(call, message.spec.returns), 0);
    case "actor":
      return weighCall(message.call, 1) * (message.terms.size ?? 1);
    case "yield":
      return weighOutput(message.item);
    case "emit":
      return RECORD_WEIGHT + message.bytes.length;
    case "batched":
      return message.results.reduce(
        (sum, each) => sum + RECORD_WEIGHT + (("failure" in each && each.failure.error.cause?.length) || 0),
        RECORD_WEIGHT,
      );
    case "put":
      return weighOutput(message.value);
    case "finished":
      return message.outputs.reduce((sum, output) => sum + weighOutput(output), RECORD_WEIGHT);
    case "failed":
      return RECORD_WEIGHT + (message.failure.error.cause?.length ?? 0);
    case "request":
      if ("bytes" in message.body) return RECORD_WEIGHT + message.body.bytes.length;
      if ("list" in message.body) return RECORD_WEIGHT * (1 + message.body.list.length);
      return "call" in message.body ? weighCall(message.body.call, message.body.spec.returns) : RECORD_WEIGHT;
    case "record": {
      const { entry, submit } = message;
      const call = submit ? weigh({ type: "submit", ...submit }) : 0;
      return RECORD_WEIGHT + (entry.bytes?.length ?? 0) + entry.refs.length * ID + call;
    }
    case "digests":
      return RECORD_WEIGHT * (1 + message.hashes.length);
    case "all":
      return RECORD_WEIGHT + message.members.length * ID;
    case "log":
      return RECORD_WEIGHT + message.text.length;
    case "logs":
      return message.logs.reduce((sum, { text }) => sum + RECORD_WEIGHT + text.length, RECORD_WEIGHT);
    default:
      return RECORD_WEIGHT * ("ids" in message ? Math.max(1, message.ids.length) : 1);
  }
}

export function weighSubmission({ steps, original }: Submission): number {
  const weighInput = (sum: number, input: Step["inputs"][number]): number =>
    sum + ID + ("name" in input ? input.name.length + input.path.length : 0);
  const weighStep = (sum: number, { path, args, options, inputs, files }: Step): number =>
    inputs.reduce(
      weighInput,
      sum +
        2 * RECORD_WEIGHT +
        path.length +
        (options?.length ?? 0) +
        (files?.join().length ?? 0) +
        ("key" in args ? 0 : args.length),
    );
  return steps.reduce(weighStep, RECORD_WEIGHT + original.body.length + steps.length * (original.trace?.length ?? 0));
}
