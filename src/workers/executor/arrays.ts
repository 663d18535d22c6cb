import { open } from "node:fs/promises";
import { CrashError } from "../../protocol/errors.js";
import { arrayIn, LONGEST_HEAD } from "../../protocol/large-arrays.js";

/** The typed array that a serialized value of `size` bytes is; undefined if it is anything else. */
export async function readArrayAt(path: string, size: number): Promise<ArrayBufferView | undefined> {
  const file = await open(path);
  try {
    const found = arrayIn((await file.read(Buffer.alloc(LONGEST_HEAD), 0, LONGEST_HEAD, 0)).buffer, size);
    if (!found) return undefined;
    const body = Buffer.allocUnsafeSlow(size - found.at);
    for (let at = 0; at < body.length;) {
      const { bytesRead } = await file.read(body, at, Math.min(body.length - at, 2 ** 30), found.at + at);
      if (bytesRead === 0) throw new CrashError("A cached copy became shorter while it was read.");
      at += bytesRead;
    }
    return new found.View(body.buffer);
  } finally {
    await file.close();
  }
}
