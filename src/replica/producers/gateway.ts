import { setImmediate as nextTurn } from "node:timers/promises";
import type { Redis } from "ioredis";
import { unknownDeployment } from "../../features/producers/deployments.js";
import type { Produced } from "../../protocol/submissions.js";
import { messageOf, RejectedError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION, type Millis } from "../../protocol/ids.js";
import { BATCH_BYTES, INLINE_LIMIT, SPILL_LIMIT } from "../../protocol/limits.js";
import { RECORD_WEIGHT, weighSubmission } from "../../protocol/wire/weight.js";
import { pack } from "../../protocol/wire/wire.js";
import { type Router, routerOf } from "../../store/deployments.js";
import { PartitionKeys } from "../../store/keys.js";
import { appendToInbox } from "../../store/partition.js";
import { deferred, type Deferred, pause } from "../../support/time.js";
import type { Incoming } from "./incoming.js";
import type { ProducerServices } from "./services.js";
import { SerialOrder } from "./serial-order.js";
import { hasLargeArguments, submissionOf, uploadArguments } from "./submission.js";

/** Past this many unhandled entries, a backlog stays in its broker, where it delays no driver and no report. */
const INBOX_ENTRIES = 8;
const RETRY_DELAY: Millis = 500;
const CREDIT_POLL: Millis = 50;

interface PendingBatch {
  envelope: Produced;
  weight: number;
  appended: Deferred<void>;
}

/** What a BullMQ job returns. `accepted` says that the message is stored, not that its task has run. */
type Receipt =
  { key: string; accepted: true } | { key: string; accepted: false; error: { code: string; message: string } };

interface Admitted {
  receipt: Receipt;
  /** The partition that has the message, unless it is held or refused. */
  keys?: PartitionKeys;
}

interface HoldingQueues {
  has(name: string, incoming: Incoming): boolean;
  add(name: string, incoming: Incoming): Promise<void>;
}

/** Takes producers' messages into their partitions' inboxes, in batches. It outlasts any outage by holding them. */
export class Gateway {
  private inHand = 0;
  private lastTakenAt: Millis = 0;
  private readonly routes = new Map<string, Promise<Router | undefined>>();
  /** By partition, the batches that are not appended yet, oldest first. */
  private readonly batches = new Map<string, PendingBatch[]>();
  private readonly orders = { submitted: new SerialOrder(), holding: new SerialOrder(), held: new SerialOrder() };

  /** `redis` must be patient. */
  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
    private readonly producers: ProducerServices,
    private readonly holding: HoldingQueues,
    private readonly closing: AbortSignal,
  ) {}

  /** When it last had a message in hand that was not waiting for credit. */
  get busyAt(): Millis {
    return this.inHand > 0 ? performance.now() : this.lastTakenAt;
  }

  /** Resolves once Redis and its replicas have the message. It rejects only when the replica is stopping, or `signal` aborts. */
  admit(incoming: Incoming, wasHeld: boolean, signal?: AbortSignal): Promise<Admitted> {
    const { message } = incoming;
    const isSlow = wasHeld || (!(message instanceof RejectedError) && hasLargeArguments(message));
    return (wasHeld ? this.orders.held : this.orders.submitted).keep(incoming, isSlow, () =>
      this.store(incoming, wasHeld, signal),
    );
  }

  private async store(incoming: Incoming, wasHeld: boolean, signal: AbortSignal | undefined): Promise<Admitted> {
    for (let failures = 0; ;) {
      this.closing.throwIfAborted();
      signal?.throwIfAborted();
      try {
        this.inHand++;
        const admitted = await this.take(incoming, wasHeld)
          .then(this.replicated)
          .finally(() => this.inHand--);
        if (admitted) return ((this.lastTakenAt = performance.now()), admitted);
        // This holds up only its own holding queue.
        await pause(CREDIT_POLL, this.closing);
      } catch (error) {
        if (++failures === 2) this.producers.log.warn(`A producer's message waits. ${messageOf(error)}`);
        await pause(RETRY_DELAY, this.closing);
      }
    }
  }

  private readonly replicated = async (admitted: Admitted | undefined): Promise<Admitted | undefined> => {
    const { replication } = this.producers;
    if (admitted) await (admitted.keys ? replication.of(admitted.keys) : replication).wait();
    return admitted;
  };

  /** Undefined if it has to wait for credit. */
  private async take(incoming: Incoming, wasHeld: boolean): Promise<Admitted | undefined> {
    const { message, key, original } = incoming;
    if (message instanceof RejectedError) return this.refuse(incoming, message);
    const { deployment } = message;
    const router = await this.routerOf(deployment);
    if (!router) return this.refuse(incoming, new RejectedError(`deployment: ${unknownDeployment(deployment)}.`));
    const route = await router(key);
    const spills = route.drains && original.broker === "bullmq";
    if (!route.hasCredit && !spills && wasHeld) return undefined;
    // Earlier messages of its serial may still be in the holding queue.
    const follows = !wasHeld && incoming.serial !== undefined && this.holding.has(route.holding, incoming);
    const receipt = { key, accepted: true } as const;
    if ((!route.hasCredit || follows) && !spills) {
      await this.orders.holding.keep(incoming, true, () => this.holding.add(route.holding, incoming));
      return { receipt };
    }
    const { keys } = route;
    const limit = spills ? SPILL_LIMIT : INLINE_LIMIT;
    const steps = hasLargeArguments(message, limit)
      ? await uploadArguments(message, keys, this.redis, this.producers.blobs, this.closing, limit)
      : message.steps;
    const submission = submissionOf(message, key, steps, original);
    if (submission instanceof RejectedError) return this.refuse(incoming, submission);
    await this.append(keys, weighSubmission(submission), ({ submissions }) => submissions.push(submission));
    return { receipt, keys };
  }

  /** Messages that come together share one look-up. */
  private routerOf(deployment: string): Promise<Router | undefined> {
    let route = this.routes.get(deployment);
    if (!route) {
      // It starts after they have all arrived, so none gets an answer from before its own time.
      route = nextTurn().then(() => (this.routes.delete(deployment), routerOf(this.redis, this.cluster, deployment)));
      this.routes.set(deployment, route);
    }
    return route;
  }

  private async refuse({ original, key }: Incoming, { code, message }: RejectedError): Promise<Admitted> {
    const { deadLetters, log } = this.producers;
    await deadLetters.add(original, key, message);
    log.warn(`A message from ${original.broker} is now a dead letter. ${message}`);
    const { replyTo: to } = original;
    // As a stored answer it is tried for as long as any other. It has no deployment to say in which partition.
    const keys = new PartitionKeys(this.cluster, DEFAULT_PARTITION);
    if (to) {
      await this.append(keys, RECORD_WEIGHT + message.length, ({ refusals }) =>
        refusals.push({ key, to, reason: message }),
      );
      await this.producers.replication.of(keys).wait();
    }
    return { receipt: { key, accepted: false, error: { code, message } } };
  }

  private append(keys: PartitionKeys, weight: number, addTo: (envelope: Produced) => void): Promise<void> {
    const known = this.batches.get(keys.partition);
    const batches = known ?? [];
    if ((batches.at(-1)?.weight ?? Infinity) >= BATCH_BYTES) {
      batches.push({ envelope: { kind: "produced", submissions: [], refusals: [] }, weight: 0, appended: deferred() });
    }
    const batch = batches.at(-1) as PendingBatch;
    addTo(batch.envelope);
    batch.weight += weight;
    if (!known) {
      this.batches.set(keys.partition, batches);
      void this.flush(keys, batches);
    }
    return batch.appended.promise;
  }

  private async flush(keys: PartitionKeys, batches: PendingBatch[]): Promise<void> {
    const { redis, closing } = this;
    while (batches.length > 0) {
      while ((await redis.xlen(keys.inbox).catch(() => 0)) > INBOX_ENTRIES && !closing.aborted)
        await pause(10, closing);
      const { envelope, appended } = batches.shift() as PendingBatch;
      try {
        await appendToInbox(redis, keys, pack(envelope));
        appended.resolve();
      } catch (error) {
        appended.reject(error);
      }
    }
    this.batches.delete(keys.partition);
  }
}
