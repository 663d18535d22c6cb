// Gives an attempt the results of earlier ones on their node, so that a graph needs no round trip for each level.
import type { Assignment, Content } from "../protocol/frames.js";
import { type AttemptId, outputId, type TaskId } from "../protocol/ids.js";
import type { Output } from "../protocol/messages.js";
import { MIB } from "../protocol/units.js";

/** A reader may still be on its way when a result is reported, so at least this many are kept, within these bytes. */
const KEPT = { results: 2048, bytes: 2 * MIB };

interface Result {
  task: TaskId;
  outputs: readonly Output[];
  /** Set if it had to wait for uploads. What reads it must not be reported before this has resolved. */
  reported?: Promise<void> | null | undefined;
}

function contentOf({ task, outputs }: Result, index: number): Content | undefined {
  const output = outputs[index];
  // The core has yet to hear of the refs inside a value.
  if (!output || !("refs" in output) || output.refs.length > 0) return undefined;
  if (output.kind === "inline") return output;
  return {
    kind: "blob",
    id: outputId(task, index),
    blob: output.blob,
    refs: [],
    ...(output.isLocal && { isLocal: true }),
  };
}

/** The latest results of a node, or of one list in an executor. */
export class Results {
  private newer = new Map<AttemptId, Result>();
  private older = new Map<AttemptId, Result>();
  private bytes = 0;

  add(attempt: AttemptId, result: Result): void {
    if (this.newer.size >= KEPT.results || this.bytes >= KEPT.bytes)
      [this.older, this.newer, this.bytes] = [this.newer, new Map(), 0];
    this.newer.set(attempt, result);
    for (const output of result.outputs) if (output.kind === "inline") this.bytes += output.bytes.length;
  }

  get(attempt: AttemptId): Result | undefined {
    return this.newer.get(attempt) ?? this.older.get(attempt);
  }

  /** Fills in the inputs that it has results for, and gives the attempts whose results it still lacks or cannot use. */
  feed({ after, inputs }: Assignment, onFed?: (result: Result) => void): AttemptId[] {
    const lacking: AttemptId[] = [];
    after?.forEach((source, index) => {
      if (!source) return;
      const result = this.get(source[0]);
      const content = result && contentOf(result, source[1]);
      if (!content) return void lacking.push(source[0]);
      inputs[index] = content;
      after[index] = null;
      onFed?.(result);
    });
    return lacking;
  }
}
