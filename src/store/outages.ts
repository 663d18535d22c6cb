import type { Redis } from "ioredis";
import { publicAddress } from "../config/settings.js";
import { ConnectionError } from "../protocol/errors.js";

/** How ioredis fails a command that was under way, and one that comes during the outage. */
const OFFLINE = /^(Reached the max retries|Stream isn't writeable)/;

/** Has the commands that an outage fails say so. A patient connection fails none. */
export function explainingOutages(redis: Redis, url: string): Redis {
  if (redis.options.maxRetriesPerRequest === null) return redis;
  const text = `Cannot reach Redis at ${publicAddress(url)} (the connection was lost): try again once it is back.`;
  const send = redis.sendCommand.bind(redis);
  redis.sendCommand = (command, stream) => {
    const { reject } = command;
    command.reject = (error) => reject(OFFLINE.test(error.message) ? new ConnectionError(text) : error);
    return send(command, stream);
  };
  return redis;
}
