import { Worker } from "node:worker_threads";
import type { Redis } from "ioredis";
import type { Amqp } from "../broker/amqp.js";
import { SIGNATURE_HEADER, signBatch } from "../broker/signature.js";
import type { Transport } from "../client/driver/connection.js";
import type { Caller } from "../protocol/access.js";
import { UsageError } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import type { Frame, Welcome } from "../protocol/frames.js";
import type { Address } from "../protocol/ids.js";
import type { Beat, Hello } from "../protocol/messages.js";
import type { Status } from "../protocol/status.js";
import { show } from "../protocol/units.js";
import { pack } from "../protocol/wire/wire.js";
import { clusterSecret, registerPartition } from "../store/cluster.js";
import { partitionOfKey } from "../store/deployments.js";
import { Replication } from "../store/durability.js";
import { readEvents } from "../store/events.js";
import { PartitionKeys } from "../store/keys.js";
import { leaderOf } from "../store/lease.js";
import { sendToInbox } from "../store/partition.js";
import { carryingHeartbeats, createRedis } from "../store/redis.js";
import { ReplyReader } from "../store/replies.js";
import { connectChecked } from "../store/requirements.js";
import { S3Blobs } from "../store/s3/blobs.js";
import { shardOf } from "../store/shards.js";
import { Tokens } from "../store/tokens.js";
import type { Channel, Link } from "../link/link.js";
import { SILENT } from "../support/log.js";
import { packageFile } from "../support/package.js";
import { publicAddress, type Settings } from "../config/settings.js";
import type { BeatData } from "./beat.js";

type Transmit = (envelope: Buffer, again: boolean) => Promise<unknown>;

async function overAmqp(amqp: Amqp, redis: Redis, cluster: string, partition: string): Promise<Transmit> {
  const [{ amqpQueueName, CLASSIC_QUEUE }, { AmqpPublisher }, { BATCH_QUEUE }] = await Promise.all([
    import("../broker/amqp.js"),
    import("../broker/amqp-publisher.js"),
    import("../broker/bullmq.js"),
  ]);
  const queue = amqpQueueName(cluster, BATCH_QUEUE);
  const publisher = new AmqpPublisher(amqp);
  await amqp.declare(queue, CLASSIC_QUEUE);
  let secret = await clusterSecret(redis, cluster);
  return async (envelope, again) => {
    // A Redis that was emptied has another.
    if (again) secret = await clusterSecret(redis, cluster);
    const headers = { [SIGNATURE_HEADER]: signBatch(partition, envelope, secret) };
    return publisher.publish(queue, envelope, { type: partition, headers });
  };
}

/** A sender's way to a partition through the services. */
export class RemoteLink implements Link {
  readonly description: string;
  private readonly replication: Replication;

  private constructor(
    private readonly settings: Settings,
    private readonly keys: PartitionKeys,
    private readonly redis: Redis,
    readonly blobs: S3Blobs,
    private readonly transmit: Transmit,
    private readonly amqp: Amqp | undefined,
  ) {
    this.replication = new Replication(redis, keys.cluster).of(keys);
    this.description = `partition ${show(keys.partition)} of cluster ${show(keys.cluster)} at ${publicAddress(settings.redisUrl)}`;
  }

  static async open(settings: Settings, partition: string, transport: Transport): Promise<RemoteLink> {
    const { cluster } = settings;
    const keys = new PartitionKeys(cluster, partition);
    const redis = await connectChecked(settings, "patient");
    let amqp: Amqp | undefined;
    try {
      // In a Redis Cluster this opens the connection that acknowledgements wait on.
      await Promise.all([registerPartition(redis, cluster, partition), leaderOf(redis, keys)]);
      let transmit: Transmit = (envelope) => sendToInbox(redis, keys, envelope);
      if (transport === "amqp") {
        if (!settings.amqpUrl) throw new UsageError(`The transport "amqp" needs RabbitMQ: set HEDDLE_AMQP_URL.`);
        amqp = await (await import("../broker/amqp.js")).Amqp.open(settings.amqpUrl, SILENT);
        transmit = await overAmqp(amqp, redis, cluster, partition);
      } else if (transport === "bullmq") {
        const { BATCH_QUEUE, openQueue, addPackedJob } = await import("../broker/bullmq.js");
        const queue = openQueue(redis, cluster, BATCH_QUEUE);
        transmit = (envelope) => addPackedJob(queue, partition, envelope);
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
    // A node's batches are its heartbeats. A driver's have a thread and a connection of their own.
    if (role === "node") carryingHeartbeats(shardOf(redis, keys));
    const replies = new ReplyReader(redis, createRedis(settings.redisUrl, "patient"), keys.replies(address), onFrame);
    let beater: Worker | undefined;
    return {
      send: async (envelope, again) => {
        if (!again || (await leaderOf(redis, keys))) await this.transmit(pack(envelope), !!again);
      },
      keepAlive: (welcome, progress) => void (beater = this.startBeating(address, welcome, progress)),
      async close() {
        await beater?.terminate();
        await replies.close();
      },
    };
  }

  /** The address of this machine from which it reaches Redis. */
  get localAddress(): string | undefined {
    return this.redis.stream.localAddress;
  }

  async status(): Promise<Status> {
    return (await import("./admin/status.js")).clusterStatus(this.settings);
  }

  events(topic: Topic, after: number): Promise<EventPage[]> {
    return readEvents(this.redis, this.keys, topic, after);
  }

  replicated(): Promise<void> {
    return this.replication.confirm();
  }

  async elsewhere(deployment: string, key: string): ReturnType<NonNullable<Link["elsewhere"]>> {
    const partition = await partitionOfKey(this.redis, this.keys.cluster, deployment, key);
    if (partition === undefined || partition === this.keys.partition) return undefined;
    return { partition, open: () => RemoteLink.open(this.settings, partition, "direct") };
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
    const append = (): void => void sendToInbox(this.redis, this.keys, pack(beat)).catch(() => {});
    const standIn = setInterval(append, heartbeat).unref();
    for (const event of ["message", "exit"]) worker.once(event, () => clearInterval(standIn));
    worker.unref();
    return worker;
  }
}
