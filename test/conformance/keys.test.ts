import { randomUUID } from "node:crypto";
import { file, get, put } from "heddle";
import { expect, test } from "vitest";
import { randomFile, scratchFile } from "../support/files.js";
import { inEachMode } from "../support/modes.js";
import { add, echo } from "./fixtures/common.js";
import { checkout, sizeOf } from "./fixtures/keys.js";

// A key must outlast its test, and the end of the file waits for it to expire.
const ttl = "15s";
const WAYS = {
  remote: async (task, args, key) => task.options({ key }).remote(...args),
  submit: (task, args, key) => task.submit(args, { key, ttl }),
};

inEachMode(() => {
  test.each(Object.keys(WAYS))("%s: a key gives the same ref for the same call, and refuses another", async (way) => {
    const key = randomUUID();
    const call = (task, ...args) => WAYS[way](task, args, key);
    const [first, again] = [await call(echo, { a: 1, b: 2 }), await call(echo, { b: 2, a: 1 })];
    expect(again.id).toBe(first.id);
    const refused = (pattern) => ({ code: "REJECTED", message: expect.stringMatching(`${key}.*${pattern}`) });
    await expect(call(echo, { a: 1 }).then(get)).rejects.toMatchObject(refused("other arguments"));
    await expect(call(add, 1, 2).then(get)).rejects.toMatchObject(refused('"echo".*"add"'));
    expect(await get(again)).toEqual({ a: 1, b: 2 });
  });

  test.each(Object.keys(WAYS))("%s: large arguments, refs and files count by their content", async (way) => {
    // Only submit waits for an upload.
    const size = way === "submit" ? 200_000 : 2000;
    const paths = [randomFile(size).path, randomFile(size).path];
    const makers = [(n) => String(n).repeat(200_000), (n) => put(String(n).repeat(size)), (n) => file(paths[n])];
    for (const make of makers) {
      const key = randomUUID();
      const call = (n) => WAYS[way](sizeOf, [make(n)], key).then(get);
      const [first, again] = await Promise.all([call(0), call(0)]);
      expect([first, again]).toEqual(make === makers[0] ? [200_000, 200_000] : [size, size]);
      await expect(call(1)).rejects.toMatchObject({ code: "REJECTED" });
    }
  });

  test("a parent's retry keeps its finished keyed work, and runs what failed again", async () => {
    const log = scratchFile();
    expect(await get(checkout.options({ retryOn: true, retries: 1 }).remote(log.path))).toBe("shipped");
    expect(log.lines()).toEqual(["charge", "ship", "ship"]);
  });

  test("so does retry: true", async () => {
    const [log, key] = [scratchFile(), randomUUID()];
    await expect(get(await checkout.submit([log.path], { key, ttl: "1m" }))).rejects.toThrow(/carrier is down/);
    expect(await get(await checkout.submit([log.path], { key, ttl: "1s", retry: true }))).toBe("shipped");
    expect(log.lines()).toEqual(["charge", "ship", "ship"]);
  });
});
