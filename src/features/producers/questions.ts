// Submitting and reading a key over HTTP, where no reply queue waits for it.
import type { QuestionOf } from "../../handlers/feature.js";
import { forbidden, Forbidden, orRejected } from "../../handlers/questions.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { may, type Grants } from "../../protocol/access.js";
import type { Answers } from "../../protocol/questions.js";
import type { Draft, Pending, Submission } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { weighSubmission } from "../../protocol/wire/weight.js";
import { canonical, isSettled, producerOf } from "../../state/objects.js";
import { deploymentScope, scoped, unscoped } from "../../state/scopes.js";
import { ownerOf, taskRow } from "../../state/views.js";
import { pageOf } from "../emits/following.js";
import { exportIfNeeded, takeOutcome } from "../submissions/answers.js";
import { draftAnswer } from "../submissions/results.js";
import type { Ticket } from "../submissions/state.js";
import { mayCall, mayRead, notAllowed } from "./access.js";
import { admit, deliver, discardArguments } from "./messages.js";
import type { ProducerTables } from "./state.js";

/** The first reading of a large result has it written out, and until then it counts as running. */
function readTicket(tables: ProducerTables, ticket: Ticket, out: StepOutput): Draft | Pending {
  const key = unscoped(ticket.id)[1];
  const result = canonical(ticket.result);
  if (ticket.due !== null && !exportIfNeeded(tables, ticket, out))
    return takeOutcome(tables, ticket, out, (outcome) =>
      draftAnswer({ key, ...outcome, expires: ticket.due ?? 0 }, tables.now),
    );
  const task = producerOf(tables, result);
  const { state = isSettled(result) ? "running" : "waiting", attempt = 0, progress = null } = task ? taskRow(task) : {};
  return { key, state, attempt, progress };
}

function readableTicket(tables: ProducerTables, name: string, key: string, grants: Grants | null): Ticket | undefined {
  const ticket = tables.tickets.get(scoped(deploymentScope(name), key));
  const deployment = tables.deployments.get(name);
  const mayAsk = deployment && (mayCall(grants, deployment) || may(grants, "see", ownerOf(deployment.job)));
  if (ticket ? !mayRead(tables, grants, ticket) : deployment && !mayAsk)
    throw forbidden("see", `${mayAsk ? `Key ${show(key)} of deployment` : "Deployment"} ${show(name)}`);
  return ticket;
}

export function resultOf(
  tables: ProducerTables,
  name: string,
  key: string,
  grants: Grants | null,
  out: StepOutput,
): Answers["result"] {
  const ticket = readableTicket(tables, name, key, grants);
  return ticket ? readTicket(tables, ticket, out) : null;
}

export function followKey(
  tables: ProducerTables,
  { deployment, key, after }: QuestionOf<"follow">,
  grants: Grants | null,
): Answers["follow"] {
  const ticket = readableTicket(tables, deployment, key, grants);
  if (!ticket) return null;
  const page = pageOf(tables, ticket.result, after);
  return { ...page, values: page.values.map((bytes) => Buffer.from(bytes).toString("base64")) };
}

export function submitOverHttp(
  tables: ProducerTables,
  submission: Submission,
  grants: Grants | null,
  out: StepOutput,
): Answers["submit"] {
  const deployment = tables.deployments.get(submission.deployment);
  out.weight += weighSubmission(submission);
  const submit = (): Answers["submit"] => {
    if (grants && deployment && !mayCall(grants, deployment))
      throw new Forbidden(`deployment: ${notAllowed(grants.user, deployment)}.`);
    if (submission.send) return { key: submission.key, ok: true, value: deliver(tables, submission, grants, out) };
    admit(tables, submission, grants, out);
    return resultOf(tables, submission.deployment, submission.key, grants, out) as Answers["submit"];
  };
  try {
    return orRejected(submit);
  } finally {
    discardArguments(tables, submission, out);
  }
}
