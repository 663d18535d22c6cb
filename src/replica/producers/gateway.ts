import { setImmediate as nextTurn } from "node:timers/promises";
import type { Redis } from "ioredis";
import { unknownDeployment } from "../../handlers/deployments.js";
import type { Produced } from "../../protocol/durable.js";
import { messageOf, RejectedError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import type { Millis } from "../../protocol/ids.js";
import { BATCH_BYTES } from "../../protocol/limits.js";
import { RECORD_WEIGHT, weighSubmission } from "../../protocol/weight.js";
import { pack } from "../../protocol/wire.js";
import { routeTo } from "../../store/deployments.js";
import type { Route } from "../../store/deployments.js";
import { PartitionKeys } from "../../store/keys.js";
import { appendToInbox } from "../../store/partition.js";
import { deferred, pause } from "../../support/time.js";
import type { Deferred } from "../../support/time.js";
import type { Incoming } from "./incoming.js";
import type { PostOffice } from "./postman.js";
import { hasLargeArguments, submissionOf, uploadArguments } from "./submission.js";

/** Past this many unhandled entries, a backlog stays in its broker, where it delays no driver and no report. */
const INBOX_ENTRIES = 32;
const RETRY_DELAY: Millis = 500;
const CREDIT_POLL: Millis = 50;

interface Lane {
  envelope: Produced;
  weight: number;
  appended: Deferred<void>;
}

/** What a BullMQ job returns. `accepted` says that the message is stored, not that its task has run. */
export type Receipt =
  { key: string; accepted: true } | { key: string; accepted: false; error: { code: string; message: string } };

/** Takes producers' messages into their partitions' inboxes, in batches. It outlasts any outage by holding them. */
export class Gateway {
  private inHand = 0;
  private lastTakenAt: Millis = 0;
  private readonly routes = new Map<string, Promise<Route | undefined>>();
  /** By partition, the batches that are not appended yet, oldest first. */
  private readonly lanes = new Map<string, Lane[]>();

  /** `redis` must be patient. `hold` puts a message into its deployment's holding queue. */
  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
    private readonly office: PostOffice,
    private readonly hold: (deployment: string, incoming: Incoming) => Promise<void>,
    private readonly closing: AbortSignal,
  ) {}

  /** When it last had a message in hand that was not waiting for credit. */
  get busyAt(): Millis {
    return this.inHand > 0 ? performance.now() : this.lastTakenAt;
  }

  /** Resolves once the message may be acknowledged. It rejects only when the replica is stopping. */
  async admit(incoming: Incoming, wasHeld: boolean): Promise<Receipt> {
    for (let failures = 0; ;) {
      this.closing.throwIfAborted();
      try {
        this.inHand++;
        const receipt = await this.take(incoming, wasHeld).finally(() => this.inHand--);
        if (receipt) return ((this.lastTakenAt = performance.now()), receipt);
        // This holds up only its own holding queue.
        await pause(CREDIT_POLL, this.closing);
      } catch (error) {
        if (++failures === 2) this.office.log.warn(`A producer's message waits. ${messageOf(error)}`);
        await pause(RETRY_DELAY, this.closing);
      }
    }
  }

  /** Undefined if it has to wait for credit. */
  private async take(incoming: Incoming, wasHeld: boolean): Promise<Receipt | undefined> {
    const { message, key, original } = incoming;
    if (message instanceof RejectedError) return this.refuse(incoming, message);
    const { deployment } = message;
    const route = await this.route(deployment);
    if (!route) return this.refuse(incoming, new RejectedError(`deployment: ${unknownDeployment(deployment)}.`));
    if (!route.hasCredit && wasHeld) return undefined;
    if (!route.hasCredit) {
      await this.hold(deployment, incoming);
    } else {
      const steps = hasLargeArguments(message)
        ? await uploadArguments(message, route.keys, this.redis, this.office.blobs, this.closing)
        : message.steps;
      const submission = submissionOf(message, key, steps, original);
      if (submission instanceof RejectedError) return this.refuse(incoming, submission);
      await this.append(route.keys, weighSubmission(submission), ({ submissions }) => submissions.push(submission));
    }
    return { key, accepted: true };
  }

  /** Messages that come together share one look-up. */
  private route(deployment: string): Promise<Route | undefined> {
    let route = this.routes.get(deployment);
    if (!route) {
      // It starts after they have all arrived, so none gets an answer from before its own time.
      route = nextTurn().then(() => (this.routes.delete(deployment), routeTo(this.redis, this.cluster, deployment)));
      this.routes.set(deployment, route);
    }
    return route;
  }

  private async refuse({ original, key }: Incoming, { code, message }: RejectedError): Promise<Receipt> {
    const { deadLetters, log } = this.office;
    await deadLetters.add(original, key, message);
    log.warn(`A message from ${original.broker} is now a dead letter. ${message}`);
    const { replyTo: to } = original;
    // As a stored answer it is tried for as long as any other. It has no deployment to say in which partition.
    const keys = new PartitionKeys(this.cluster, DEFAULT_PARTITION);
    if (to)
      await this.append(keys, RECORD_WEIGHT + message.length, ({ refusals }) =>
        refusals.push({ key, to, reason: message }),
      );
    return { key, accepted: false, error: { code, message } };
  }

  private append(keys: PartitionKeys, weight: number, addTo: (envelope: Produced) => void): Promise<void> {
    const known = this.lanes.get(keys.partition);
    const lanes = known ?? [];
    if ((lanes.at(-1)?.weight ?? Infinity) >= BATCH_BYTES) {
      lanes.push({ envelope: { kind: "produced", submissions: [], refusals: [] }, weight: 0, appended: deferred() });
    }
    const lane = lanes.at(-1) as Lane;
    addTo(lane.envelope);
    lane.weight += weight;
    if (!known) {
      this.lanes.set(keys.partition, lanes);
      void this.flush(keys, lanes);
    }
    return lane.appended.promise;
  }

  private async flush(keys: PartitionKeys, lanes: Lane[]): Promise<void> {
    const { redis, closing } = this;
    while (lanes.length > 0) {
      while ((await redis.xlen(keys.inbox).catch(() => 0)) > INBOX_ENTRIES && !closing.aborted)
        await pause(10, closing);
      const { envelope, appended } = lanes.shift() as Lane;
      try {
        await appendToInbox(redis, keys, pack(envelope));
        appended.resolve();
      } catch (error) {
        appended.reject(error);
      }
    }
    this.lanes.delete(keys.partition);
  }
}
