import type { Redis } from "ioredis";
import { AmqpPublisher } from "../broker/amqp-publisher.js";
import { Amqp } from "../broker/amqp.js";
import { identify } from "../store/cluster.js";
import { DeadLetters } from "../store/dead-letters.js";
import { Fsync, Replication } from "../store/durability.js";
import { connectRedis } from "../store/redis.js";
import { checkPersistence, checkRedis } from "../store/requirements.js";
import { S3Blobs } from "../store/s3/blobs.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../config/settings.js";
import { AnswerPublisher } from "./producers/answer-publisher.js";
import type { Rabbit } from "./producers/intake.js";
import type { ProducerServices } from "./producers/services.js";

/** A replica's connections to the services. */
export interface Connections {
  /** Strict, for locks and commits. */
  redis: Redis;
  /** For ingress and answers, which may be repeated. */
  patient: Redis;
  blobs: S3Blobs;
  rabbit: Rabbit | undefined;
  producers: ProducerServices;
  close(): Promise<void>;
}

/** Fails, with nothing left open, if Redis or S3 is not there or is unfit. RabbitMQ is dialled when it is needed. */
export async function openConnections(settings: Settings, log: Log): Promise<Connections> {
  const { redisUrl, amqpUrl, s3, cluster } = settings;
  const closers: (() => unknown)[] = [];
  const close = async (): Promise<void> => void (await Promise.all(closers.map((each) => each())));
  async function keep<T extends Redis | { close(): unknown }>(opening: T | Promise<T>): Promise<T> {
    const opened = await opening;
    closers.push(() => ("disconnect" in opened ? opened.disconnect() : opened.close()));
    return opened;
  }
  try {
    const redis = await keep(connectRedis(redisUrl, "strict"));
    await checkRedis(redis, settings);
    if (!settings.isThrowaway) await checkPersistence(redis, settings);
    await identify(redis, cluster);
    const blobs = await keep(S3Blobs.open(s3));
    const patient = await keep(connectRedis(redisUrl, "patient"));
    const open = (url: string): Promise<Amqp> => keep(new Amqp(url, log));
    const rabbit = amqpUrl
      ? {
          consuming: await open(amqpUrl),
          publisher: new AmqpPublisher(await open(amqpUrl)),
          fsync: new Fsync(patient, await keep(connectRedis(redisUrl, "patient")), cluster),
        }
      : undefined;
    const answerPublisher = await keep(new AnswerPublisher(patient, cluster, rabbit?.publisher));
    const replication = new Replication(patient, cluster, (text) => log.warn(text));
    const producers = {
      answerPublisher,
      replication,
      deadLetters: new DeadLetters(patient, blobs, cluster),
      blobs,
      log,
    };
    return { redis, patient, blobs, rabbit, producers, close };
  } catch (error) {
    await close();
    throw error;
  }
}
