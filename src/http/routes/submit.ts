// A producer's way in over HTTP. It goes straight to the leader, so a refusal comes back at once and is no dead letter.
import { randomUUID } from "node:crypto";
import { unknownDeployment } from "../../features/producers/deployments.js";
import type { Draft, Original, Pending, ProducerAnswer } from "../../protocol/submissions.js";
import { RejectedError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { addressOf, parseMessage } from "../../protocol/producers/producer.js";
import { traceIn } from "../../protocol/trace.js";
import { show } from "../../protocol/units.js";
import { finishAnswer } from "../../replica/producers/answers.js";
import { hasLargeArguments, submissionOf, uploadArguments } from "../../replica/producers/submission.js";
import { partitionOfKey, routerOf } from "../../store/deployments.js";
import { pause } from "../../support/time.js";
import { NotFound, OutOfCredit } from "../errors.js";
import { jsonOf } from "../input.js";
import type { Context } from "../route.js";

const FIRST_POLL: Millis = 10;
const LAST_POLL: Millis = 500;
/** A key that is waited for must not expire between two looks. */
const LEAST_TTL: Millis = 10_000;
/** Nothing is kept to send again, and like a BullMQ job it has no user for the leader to check: its grants are. */
const NO_ORIGINAL: Original = { broker: "bullmq", body: new Uint8Array(0), messageId: null, replyTo: null };

export interface Place {
  partition: string;
  deployment: string;
  key: string;
}

function look({ partition, deployment, key }: Place, { inspector, who }: Context): Promise<Draft | Pending | null> {
  return inspector.ask(partition, { op: "result", deployment, key }, who);
}

export function unknownKey({ deployment, key }: Omit<Place, "partition">): NotFound {
  return new NotFound(
    `Deployment ${show(deployment)} has no key ${show(key)}: it has expired, is still in a broker, or was refused. Submit it again.`,
  );
}

async function awaitAnswer(
  place: Place,
  first: Draft | Pending,
  wait: Millis,
  context: Context,
): Promise<ProducerAnswer | Pending> {
  const { closed, reply, services } = context;
  const deadline = performance.now() + wait;
  let found: Draft | Pending | null = first;
  for (let poll = FIRST_POLL; "state" in found && performance.now() < deadline && !closed.aborted;) {
    await pause(Math.min(poll, deadline - performance.now()), closed);
    await context.checkToken();
    found = await look(place, context);
    if (!found) throw unknownKey(place);
    poll = Math.min(LAST_POLL, 1.5 * poll);
  }
  if ("state" in found) reply.code(202);
  return "state" in found || "ok" in found ? found : finishAnswer(found, await services.blobs());
}

export async function submit(wait: Millis, context: Context): Promise<ProducerAnswer | Pending> {
  const { request, services, inspector, who, closed } = context;
  const { redis, settings } = services.store;
  const json = jsonOf(request);
  if (json === undefined) throw new RejectedError("The body is empty: send the message as JSON.");
  const message = parseMessage(json);
  const { key = randomUUID(), replyTo } = addressOf(json);
  if (replyTo !== undefined)
    throw new RejectedError("replyTo: no answer goes to a queue from here. Remove it, and use ?wait or /api/results.");
  const { deployment } = message;
  const router = await routerOf(redis, settings.cluster, deployment);
  if (!router) throw new RejectedError(`deployment: ${unknownDeployment(deployment)}.`);
  const route = await router(key);
  const place = { partition: route.keys.partition, deployment, key };
  const isLarge = hasLargeArguments(message);
  // This refuses another tenant before they have used S3, or learnt of its credit.
  if (who && (isLarge || !route.hasCredit)) await look(place, context);
  if (!route.hasCredit)
    throw new OutOfCredit(`Deployment ${show(deployment)} is paused or out of credit: send the message again later.`);
  if (wait > 0) message.ttl = Math.max(message.ttl, LEAST_TTL);
  const steps = isLarge
    ? await uploadArguments(message, route.keys, redis, await services.blobs(), closed)
    : message.steps;
  const trace = traceIn(json) ?? traceIn(request.headers);
  const submission = submissionOf(message, key, steps, { ...NO_ORIGINAL, ...(trace && { trace }) });
  if (submission instanceof RejectedError) throw submission;
  const outcome = await inspector.ask(place.partition, { op: "submit", submission }, who);
  if ("rejected" in outcome) throw new RejectedError(outcome.rejected);
  await services.replicated(route.keys);
  return awaitAnswer(place, outcome, wait, context);
}

/** What `ask` gives in the partition that has the key. */
export async function findKey<Found>(
  deployment: string,
  key: string,
  context: Context,
  ask: (place: Place) => Promise<Found | null>,
): Promise<[Place, Found]> {
  const { redis, settings } = context.services.store;
  const home = await partitionOfKey(redis, settings.cluster, deployment, key);
  // Keys outlast their deployment.
  for (const partition of home === undefined ? await context.inspector.source.partitions() : [home]) {
    const place = { partition, deployment, key };
    const found = await ask(place);
    if (found) return [place, found];
  }
  throw home === undefined
    ? new NotFound(`deployment: ${unknownDeployment(deployment)}.`)
    : unknownKey({ deployment, key });
}

export async function result(
  deployment: string,
  key: string,
  wait: Millis,
  context: Context,
): Promise<ProducerAnswer | Pending> {
  const [place, found] = await findKey(deployment, key, context, (each) => look(each, context));
  return awaitAnswer(place, found, wait, context);
}
