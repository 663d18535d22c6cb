// All that a cluster has in Redis and S3, as JSON that no server's own format or version touches.
import { describeBytes } from "../../../src/support/blobs.js";

const encode = (parts) => parts.map((part) => part.toString("base64"));
const decode = (parts) => parts.map((part) => Buffer.from(part, "base64"));

/** For each type: what a key holds, as the commands that write it again. */
const READERS = {
  string: async (redis, key) => [["SET", await redis.getBuffer(key)]],
  hash: async (redis, key) => [["HSET", ...(await redis.callBuffer("HSCAN", key, 0, "COUNT", 1e6))[1]]],
  set: async (redis, key) => [["SADD", ...(await redis.smembersBuffer(key))]],
  list: async (redis, key) => [["RPUSH", ...(await redis.lrangeBuffer(key, 0, -1))]],
  zset: async (redis, key) => [["ZADD", ...(await redis.zscanBuffer(key, 0, "COUNT", 1e6))[1].reverse()]],
  stream: async (redis, key) =>
    (await redis.xrangeBuffer(key, "-", "+")).map(([id, fields]) => ["XADD", id, ...fields]),
};

export async function takeImage(redis, blobs, cluster) {
  const image = { cluster, redis: [], blobs: {} };
  for (const key of (await redis.keys(`${cluster}:*`)).sort()) {
    // What expires would be long gone.
    if ((await redis.pttl(key)) !== -1) continue;
    for (const [command, ...parts] of await READERS[await redis.type(key)](redis, key))
      image.redis.push([command, key, ...encode(parts)]);
  }
  for (const [key, bytes] of blobs) image.blobs[key] = bytes.toString("base64");
  return image;
}

export async function restoreImage(image, redis, blobs) {
  for (const [command, key, ...parts] of image.redis) await redis.call(command, key, ...decode(parts));
  for (const [key, text] of Object.entries(image.blobs)) {
    const bytes = Buffer.from(text, "base64");
    await blobs.put(describeBytes(key, bytes), bytes);
  }
}
