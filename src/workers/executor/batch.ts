// Runs a batch: the attempt's own call, and the others that came with it.
import { encodeOutput, store } from "../../client/objects/writing.js";
import type { DeclaredTask } from "../../client/tasks/declared.js";
import { checkInput } from "../../client/tasks/input.js";
import type { TaskId } from "../../protocol/ids.js";
import type { BatchResult } from "../../protocol/messages.js";
import { subjectOf } from "../../protocol/spec-traits.js";
import { AttemptFault, failureAround } from "../failures.js";
import { readBatched } from "./arguments.js";
import type { Attempt } from "./attempt.js";
import { reportThrown } from "./thrown.js";

function resultOf(attempt: Attempt, task: TaskId, value: unknown): BatchResult {
  const { scope, spec } = attempt;
  if (value instanceof AttemptFault) return { task, failure: value.failure };
  if (value instanceof Error)
    return { task, failure: reportThrown(attempt, `${subjectOf(spec)} failed`, value).failure };
  try {
    const output = encodeOutput(scope, spec.name, value);
    return { task, value: typeof output === "string" ? output : store(scope, output) };
  } catch (error) {
    return { task, failure: failureAround(error) };
  }
}

/** Tells the core of the others' results, and gives or throws its own. */
export async function runBatch(attempt: Attempt, { forAll, input }: DeclaredTask, own: unknown[]): Promise<unknown> {
  const others = attempt.assignment.batch ?? [];
  const itemOf = async (args: unknown[] | Promise<unknown[]>): Promise<unknown> => {
    try {
      return (input ? await checkInput(attempt.spec.name, input, await args) : await args)[0];
    } catch (error) {
      return new AttemptFault(failureAround(error));
    }
  };
  const items = await Promise.all([own, ...others.map((call) => readBatched(attempt, call))].map(itemOf));
  const sound = items.filter((item) => !(item instanceof AttemptFault));
  const made = (sound.length > 0 ? await forAll?.(sound) : undefined)?.values();
  const [first, ...rest] = items.map((item) => (item instanceof AttemptFault ? item : made?.next().value));
  attempt.send({ type: "batched", results: others.map(({ task }, at) => resultOf(attempt, task, rest[at])) });
  if (first instanceof Error) throw first;
  return first;
}
