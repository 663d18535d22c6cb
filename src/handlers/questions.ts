// Answers operators, each with no more than their grants allow.
import { may, type Grants } from "../protocol/access.js";
import { HeddleError, messageOf } from "../protocol/errors.js";
import type { Asked, Question } from "../protocol/questions.js";
import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { ownerOf } from "../state/views.js";
import { handlerIn } from "./feature-set.js";
import type { StepOutput } from "./step-output.js";

/** These may change the tables. */
const ACTS: Question["op"][] = ["cancel", "submit", "result", "rerun", "pause"];

export class Forbidden extends Error {}

export function forbidden(what: "see" | "act", id: string): Forbidden {
  const acl = what === "see" ? "submitacl or adminacl" : "adminacl";
  return new Forbidden(`${id} belongs to another tenant: ask to be put in the ${acl} of its queue.`);
}

export function checkGrant(grants: Grants | null, what: "see" | "act", job: Job | undefined, id: string): void {
  if (!may(grants, what, ownerOf(job))) throw forbidden(what, id);
}

/** What a caller has got wrong is an answer. Any other error is a fault. */
export function orRejected<Answer>(answer: () => Answer): Answer | { rejected: string } {
  try {
    return answer();
  } catch (error) {
    if (error instanceof HeddleError) return { rejected: error.message };
    throw error;
  }
}

export function onQuestion(tables: Tables, asked: Asked, out: StepOutput): void {
  try {
    const json = JSON.stringify(
      handlerIn(tables.features.questions, asked.question.op)(tables, asked.question, asked.grants, out),
    );
    out.weight += json.length;
    out.post(asked.address, { type: "answer", json }, true);
  } catch (error) {
    const isForbidden = error instanceof Forbidden;
    // A fault in reading has changed nothing, so it need not cost the partition a reload.
    if (!isForbidden && ACTS.includes(asked.question.op)) throw error;
    out.post(asked.address, { type: "refusal", isForbidden, message: messageOf(error) }, true);
  }
}
