import { minio } from "./minio.js";
import { rabbitmq } from "./rabbitmq.js";
import { redis } from "./redis.js";
import type { Recipe, ServiceName } from "./types.js";

export const RECIPES: Record<ServiceName, Recipe> = { redis, amqp: rabbitmq, s3: minio };
