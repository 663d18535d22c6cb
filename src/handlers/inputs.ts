// Inputs that a feature handles, or may put off.
import type { SenderId } from "../protocol/ids.js";
import type { Envelope, MessageOf } from "../protocol/messages.js";
import type { Asked } from "../protocol/questions.js";
import type { Submission } from "../protocol/submissions.js";
import type { Tables } from "../state/tables.js";
import { handlerIn } from "./feature-set.js";
import { onQuestion } from "./questions.js";
import { route } from "./route.js";
import type { StepOutput } from "./step-output.js";

/** What can name a key, and so may have to wait until that is fetched. */
export type KeyedInput =
  | { kind: "submission"; submission: Submission }
  | { kind: "request"; sender: SenderId; message: MessageOf<"request"> }
  | Asked;

export function handleInput(
  tables: Tables,
  input: { kind: string; [field: string]: unknown } | Envelope,
  out: StepOutput,
): void {
  handlerIn(tables.features.inputs, input.kind)(tables, input, out);
}

/** Also for an input that was put off. */
export function handleKeyed(tables: Tables, input: KeyedInput, out: StepOutput): void {
  if (input.kind === "question") return onQuestion(tables, input, out);
  if (input.kind === "submission") return handleInput(tables, input, out);
  const sender = tables.senders.get(input.sender);
  if (sender) route(tables, sender, input.message, out);
}

export function handleOrDefer(tables: Tables, input: KeyedInput, out: StepOutput): void {
  if (!tables.hooks.defer(tables, input)) handleKeyed(tables, input, out);
}
