import { Worker } from "node:worker_threads";
import type { Redis } from "ioredis";
import type { Amqp } from "../broker/amqp.js";
import type { Consumer, Parcel } from "../broker/bullmq.js";
import type { Transport } from "../client/connection.js";
import type { Caller } from "../protocol/access.js";
import { UsageError } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import type { Frame, Welcome } from "../protocol/frames.js";
import type { Address } from "../protocol/ids.js";
import type { Beat, Hello } from "../protocol/messages.js";
import type { Status } from "../protocol/status.js";
import { show } from "../protocol/units.js";
import { pack, unpack } from "../protocol/wire.js";
import { clusterSecret, identify, registerPartition } from "../store/cluster.js";
import { readEvents } from "../store/events.js";
import { PartitionKeys } from "../store/keys.js";
import { holderOf } from "../store/lease.js";
import { appendToInbox } from "../store/partition.js";
import { connectRedis, createRedis } from "../store/redis.js";
import { ReplyReader } from "../store/replies.js";
import { S3Blobs } from "../store/s3.js";
import { Tokens } from "../store/tokens.js";
import type { Channel, Link } from "../support/link.js";
import { SILENT } from "../support/log.js";
import { packageFile } from "../support/package.js";
import { publicAddress } from "../support/settings.js";
import type { Settings } from "../support/settings.js";
import { tryWithin } from "../support/time.js";
import type { BeatData } from "./beat.js";

type Transmit = (envelope: Buffer) => Promise<unknown>;

async function overAmqp(amqp: Amqp, cluster: string, partition: string): Promise<Transmit> {
  const [{ amqpQueueName, EXPENDABLE }, { AmqpPublisher }, { BATCH_QUEUE }] = await Promise.all([
    import("../broker/amqp.js"),
    import("../broker/amqp-publisher.js"),
    import("../broker/bullmq.js"),
  ]);
  const queue = amqpQueueName(cluster, BATCH_QUEUE);
  const publisher = new AmqpPublisher(amqp);
  await amqp.declare(queue, EXPENDABLE);
  return (envelope) => publisher.publish(queue, envelope, { type: partition });
}

/** A sender's way to a partition through the services. */
export class RemoteLink implements Link {
  readonly description: string;

  private constructor(
    private readonly settings: Settings,
    private readonly keys: PartitionKeys,
    private readonly redis: Redis,
    readonly blobs: S3Blobs,
    private readonly transmit: Transmit,
    private readonly amqp: Amqp | undefined,
  ) {
    this.description = `partition ${show(keys.partition)} of cluster ${show(keys.cluster)} at ${publicAddress(settings.redisUrl)}`;
  }

  static async open(settings: Settings, partition: string, transport: Transport): Promise<RemoteLink> {
    const { cluster } = settings;
    const keys = new PartitionKeys(cluster, partition);
    const redis = await connectRedis(settings.redisUrl, "patient");
    let amqp: Amqp | undefined;
    try {
      await identify(redis, cluster);
      await registerPartition(redis, cluster, partition);
      const direct = (envelope: Buffer): Promise<unknown> => appendToInbox(redis, keys, envelope);
      let transmit = direct;
      if (transport === "amqp") {
        if (!settings.amqpUrl) throw new UsageError(`The transport "amqp" needs RabbitMQ: set HEDDLE_AMQP_URL.`);
        amqp = await (await import("../broker/amqp.js")).Amqp.open(settings.amqpUrl, SILENT);
        transmit = await overAmqp(amqp, cluster, partition);
      } else if (transport === "bullmq") {
        const { BATCH_QUEUE, openQueue, sendParcel } = await import("../broker/bullmq.js");
        const queue = openQueue(redis, cluster, BATCH_QUEUE);
        transmit = (envelope) =>
          sendParcel(queue, partition, envelope).catch((error: Error) => {
            // A full Redis refuses BullMQ, and releases and cancels must still pass.
            if (error.message.includes("OOM")) return direct(envelope);
            throw error;
          });
      }
      return new RemoteLink(settings, keys, redis, await S3Blobs.open(settings.s3), transmit, amqp);
    } catch (error) {
      redis.disconnect();
      await amqp?.close();
      throw error;
    }
  }

  async open(address: Address, role: Hello["profile"]["role"], onFrame: (frame: Frame) => void): Promise<Channel> {
    const { redis, keys, settings } = this;
    const orders = role === "node" ? await this.takeOrders(address, onFrame) : undefined;
    const replies = new ReplyReader(redis, createRedis(settings.redisUrl, "patient"), keys.replies(address), onFrame);
    let beater: Worker | undefined;
    return {
      send: async (envelope, again) => {
        if (!again || (await holderOf(redis, keys))) await this.transmit(pack(envelope));
      },
      keepAlive: (welcome, progress) => void (beater = this.startBeating(address, welcome, progress)),
      async close() {
        await Promise.all([beater?.terminate(), orders?.close()]);
        await replies.close();
      },
    };
  }

  async status(): Promise<Status> {
    return (await import("../replica/status.js")).clusterStatus(this.settings);
  }

  events(topic: Topic, after: number): Promise<EventPage[]> {
    return readEvents(this.redis, this.keys, topic, after);
  }

  /** It is kept in Redis, which only trusted processes can read. */
  secret(): Promise<string> {
    return clusterSecret(this.redis, this.keys.cluster);
  }

  async callerOf(token: string): Promise<Caller> {
    const { cluster } = this.keys;
    const caller = await new Tokens(this.redis, cluster).find(token);
    if (caller && caller.role !== "view") return caller;
    const problem = caller ? "may only view" : `is unknown to cluster ${show(cluster)}`;
    throw new UsageError(`HEDDLE_TOKEN ${problem}: unset it, or make one with "heddle token create --role submit".`);
  }

  async close(): Promise<void> {
    this.redis.disconnect();
    this.blobs.close();
    await this.amqp?.close();
  }

  private async takeOrders(address: Address, onFrame: (frame: Frame) => void): Promise<Consumer> {
    const { consume, nodeQueueName, removeQueue } = await import("../broker/bullmq.js");
    const name = nodeQueueName(this.keys.partition, address);
    // A job is done as soon as its orders are noted, so no lock is held while a task runs.
    const consumer = consume(this.settings, name, { concurrency: 1, shared: false }, async (data) => {
      onFrame(unpack(Buffer.from((data as Parcel).bytes, "base64")) as Frame);
    });
    return {
      close: async () => {
        await consumer.close();
        await tryWithin(500, removeQueue(this.redis, this.keys.cluster, name));
      },
    };
  }

  private startBeating(address: Address, { sender, heartbeat }: Welcome, progress: Float64Array): Worker {
    const { cluster, partition } = this.keys;
    const workerData: BeatData = {
      redisUrl: this.settings.redisUrl,
      cluster,
      partition,
      sender,
      address,
      heartbeat,
      progress,
    };
    // Without the program's loaders, which it does not need.
    const worker = new Worker(packageFile("dist/cluster/beat.js"), { workerData, execArgv: [] });
    // The thread may be slow to start on a busy machine, so this one beats until it has.
    const beat: Beat = { kind: "beat", sender, address, handled: 0, confirmed: 0 };
    const append = (): void => void appendToInbox(this.redis, this.keys, pack(beat)).catch(() => {});
    const standIn = setInterval(append, heartbeat).unref();
    for (const event of ["message", "exit"]) worker.once(event, () => clearInterval(standIn));
    worker.unref();
    return worker;
  }
}
