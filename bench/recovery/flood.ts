// A driver that makes all its calls of 90 KiB at once and keeps every result. It prints how they ended.
import assert from "node:assert/strict";
import { get, main, RejectedError } from "heddle";
import { invert } from "./tasks.js";

const READERS = 64;

await main(async () => {
  const counts = { finished: 0, refused: 0 };
  const refs = Array.from({ length: Number(process.argv[2]) }, (_, at) =>
    invert.remote(new Uint8Array(90 * 1024).fill(at)),
  );
  const unread = refs.entries();
  const read = async (): Promise<void> => {
    for (const [at, ref] of unread) {
      try {
        assert.equal((await get(ref))[1], at % 256);
        counts.finished++;
      } catch (error) {
        if (!(error instanceof RejectedError && error.message.includes("near its memory limit"))) throw error;
        counts.refused++;
      }
    }
  };
  await Promise.all(Array.from({ length: READERS }, read));
  console.log(JSON.stringify(counts));
});
