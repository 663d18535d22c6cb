// What `pipeline` can reach at most with durable outputs: the same blocks, only uploaded.
import { randomUUID } from "node:crypto";
import { crc32 } from "node:zlib";
import pLimit from "p-limit";
import { S3Blobs } from "../src/store/s3/blobs.js";
import { readSettings } from "../src/config/settings.js";
import { measureMedian } from "./measuring.js";

const [BLOCKS, MEBIBYTES] = [32, 16];

const blobs = await S3Blobs.open(readSettings(process.env).s3);
const block = new Uint8Array(MEBIBYTES << 20).fill(1);
const checksum = crc32(block);
const limit = pLimit(4);

await measureMedian("pipeline", async () => {
  const keys = Array.from({ length: BLOCKS }, () => `bare/${randomUUID()}`);
  const start = performance.now();
  await Promise.all(keys.map((key) => limit(() => blobs.put({ key, size: block.length, crc32: checksum }, block))));
  const seconds = (performance.now() - start) / 1000;
  await blobs.delete(keys);
  return (BLOCKS * MEBIBYTES) / seconds;
});
blobs.close();
