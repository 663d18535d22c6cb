import { writeFileSync } from "node:fs";
import {
  cancel,
  follow,
  get,
  inspect,
  listTargets,
  pauseTarget,
  put,
  removeTarget,
  resumeTarget,
  target,
  wait,
} from "heddle";
import { expect, test } from "vitest";
import { linesOf, scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { range } from "../support/range.js";
import { eventually } from "../support/waiting.js";
import { askActor, broken, invite, limited, measure, narrate, note, patient, whoAsks } from "./tasks.js";

inEachMode(() => {
  test("serial calls run one at a time and in order, with their retries", async () => {
    const file = scratchFile().path;
    await get(range(5).map((index) => note.options({ serial: "ann" }).remote(file, index, index === 1 ? 1 : 0)));
    expect(linesOf(file)).toEqual([0, 1, 1, 2, 3, 4].flatMap((index) => [`start ${index}`, `end ${index}`]));
  });

  test("of debounced calls only the last runs, and all get its result", async () => {
    const file = scratchFile().path;
    const debounced = note.options({ debounce: { key: "index", wait: 200 } });
    expect(await get(range(4).map((index) => debounced.remote(file, index)))).toEqual([3, 3, 3, 3]);
    expect(linesOf(file)).toEqual(["start 3", "end 3"]);
  });

  test("RetryAfter costs a task or a step no retry, and pauses the task's target", async () => {
    expect(await get([limited.remote(10), patient.remote()])).toEqual([2, 3]);
    await target("api");
    using slow = limited.options({ target: "api" }).remote("1h");
    await eventually(async () => (await listTargets("api"))[0].paused?.until).toBeGreaterThan(Date.now() + 3_000_000);
    await pauseTarget("api");
    const next = note.options({ target: "api" }).remote(scratchFile().path, "next");
    expect(await Promise.all([inspect(slow), inspect(next)])).toMatchObject([
      { state: "waiting" },
      { state: "waiting" },
    ]);
    expect(await resumeTarget("api")).toBe(true);
    expect(await get(next)).toBe("next");
    cancel(slow);
    await removeTarget("api");
  });

  test("a batch has its calls' items, of any size, and each call its own result or error", async () => {
    const items = ["error", "a", put("by ref"), "x".repeat(200_000), 7, "error", "large", "abc"];
    const refs = items.map((item) => measure.remote(item));
    await wait(refs, { count: refs.length });
    expect(await get([refs[1], refs[2], refs[3], refs[7]])).toEqual([1, 6, 200_000, 3].map((length) => [length, 7]));
    expect(await get(refs[6])).toHaveLength(300_000);
    for (const at of [0, 5]) expect((await failureOf(refs[at])).cause).toBeInstanceOf(RangeError);
    expect(await failureOf(refs[4])).toMatchObject({
      code: "REJECTED",
      message: expect.stringMatching(/^args\[0\]: /),
    });
  });

  test.each(["throw", "exit"])("an item that makes its batch %s fails only its own call", async (bad) => {
    const refs = range(8).map((index) => measure.remote(index === 2 ? bad : "ab"));
    expect((await get(refs.toSpliced(2, 1))).map(([length]) => length)).toEqual(Array(7).fill(2));
    expect((await failureOf(refs[2])).message).toMatch(bad === "throw" ? "one is bad" : "exited with code 1");
  });

  test("a reader follows a key, is told of a retry, and comes back with its cursor", async () => {
    const [gate, key] = [scratchFile().path, "story"];
    using ref = narrate.remote(gate, ["a", "b"], "crash");
    const seen = [];
    for await (const { value, restarted, cursor } of follow(ref)) {
      seen.push({ ...value, restarted, cursor });
      if (value.word === "b") writeFileSync(`${gate}.${value.attempt}`, "");
    }
    const told = ({ word, restarted }) => (restarted ? `again ${word}` : word);
    expect(seen.map(told)).toEqual(["a", "b", "again a", "b", "end"]);
    expect(seen.at(-1).at).toEqual(new Date(0));
    const words = async (call, options) => {
      const all = [];
      for await (const { value } of follow(call, options)) all.push(value.word);
      return all;
    };
    expect([await words(ref), await words(ref, { after: seen[2].cursor })]).toEqual([
      ["a", "b", "end"],
      ["b", "end"],
    ]);
    using failing = await narrate.submit([gate, ["x"], "throw"], { key, ttl: 0 });
    await expect(words(failing)).rejects.toThrow("out of words");
    await expect(words("no such key")).rejects.toThrow(/finds no key "no such key"/);
    await expect(words(ref, { after: "7" })).rejects.toThrow(/"after" .* a cursor/);
    await expect(words(ref, { signal: AbortSignal.abort(new Error("left")) })).rejects.toThrow("left");
  });

  test("meta travels with calls, and hooks see them and their errors but change no result", async () => {
    const meta = { request: "r-1" };
    expect(await get(whoAsks.options({ meta }).remote(2))).toEqual({ ...meta, hops: "3" });
    expect(await get([askActor.options({ meta }).remote(), whoAsks.remote(1)])).toEqual([{ ...meta, hops: "2" }, {}]);
    const errors = scratchFile().path;
    expect((await failureOf(broken.options({ meta: { errors } }).remote())).message).toContain("no stock");
    expect(linesOf(errors)).toEqual(["broken: no stock"]);
    expect((await failureOf(whoAsks.options({ meta: { refuse: "yes" } }).remote(0))).message).toContain(
      "whoAsks is refused",
    );
  });

  test("a task gets what its schemas give, and wrong arguments are refused with their paths", async () => {
    expect(await get(invite.remote({ email: "a@example.com" }, 2))).toEqual({
      email: "a@example.com",
      tags: [],
      times: 2,
    });
    expect((await failureOf(invite.remote({ email: "a", tags: ["x", 1] }, 0))).message).toMatch(
      /^args\[0\]\.email: .* args\[0\]\.tags\[1\]: .* args\[1\]: .* Task "invite" has not run/,
    );
  });
});
