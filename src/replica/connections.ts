import type { Redis } from "ioredis";
import { AmqpPublisher } from "../broker/amqp-publisher.js";
import { Amqp } from "../broker/amqp.js";
import { identify } from "../store/cluster.js";
import { DeadLetters } from "../store/dead-letters.js";
import { connectRedis } from "../store/redis.js";
import { S3Blobs } from "../store/s3.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../support/settings.js";
import { Couriers } from "./producers/couriers.js";
import type { Rabbit } from "./producers/intake.js";
import type { PostOffice } from "./producers/postman.js";

/** A replica's connections to the services. */
export interface Connections {
  /** Strict, for locks and commits. */
  redis: Redis;
  /** For ingress and answers, which may be repeated. */
  patient: Redis;
  blobs: S3Blobs;
  rabbit: Rabbit | undefined;
  office: PostOffice;
  close(): Promise<void>;
}

/** Fails, with nothing left open, if a service is not there. */
export async function openConnections({ redisUrl, amqpUrl, s3, cluster }: Settings, log: Log): Promise<Connections> {
  const closers: (() => unknown)[] = [];
  const close = async (): Promise<void> => void (await Promise.all(closers.map((each) => each())));
  async function keep<T extends Redis | { close(): unknown }>(opening: T | Promise<T>): Promise<T> {
    const opened = await opening;
    closers.push(() => ("disconnect" in opened ? opened.disconnect() : opened.close()));
    return opened;
  }
  try {
    const redis = await keep(connectRedis(redisUrl, "strict"));
    await identify(redis, cluster);
    const blobs = await keep(S3Blobs.open(s3));
    const patient = await keep(connectRedis(redisUrl, "patient"));
    const open = (url: string): Promise<Amqp> => keep(Amqp.open(url, log));
    const rabbit = amqpUrl
      ? { consuming: await open(amqpUrl), publisher: new AmqpPublisher(await open(amqpUrl)) }
      : undefined;
    const couriers = await keep(new Couriers(patient, cluster, rabbit?.publisher));
    const office = { couriers, deadLetters: new DeadLetters(patient, blobs, cluster), blobs, log };
    return { redis, patient, blobs, rabbit, office, close };
  } catch (error) {
    await close();
    throw error;
  }
}
