import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { cancel, CancelledError, get, send, status, step, TaskError } from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { eventually } from "../support/waiting.js";
import * as flows from "./flows.js";
import { suspended } from "./suspended.js";

const BRIEF = { ttl: "1s" };

inEachMode(() => {
  test("steps, a task, a sleep and a message each happen once, across a replay", async () => {
    const file = scratchFile();
    const run = flows.order.remote(file.path, "20ms");
    await suspended(run, file, 2);
    await eventually(status).toMatchObject({ tasks: { running: 0, ready: 0, waiting: 1 } });
    expect(await send(run, "approved", new Map([["by", 1]]))).toBe(true);
    expect(await get(run)).toEqual({ payment: { paid: 5n }, printed: "label o", review: new Map([["by", 1]]) });
    expect(file.lines()).toEqual(["charge", "label"]);
  });

  test("a race and parallel branches take the same way in a replay", async () => {
    const file = scratchFile();
    const run = flows.racing.remote(file.path);
    await suspended(run);
    await send(run, "go");
    expect(await get(run)).toMatchObject({ winner: "quick", ends: ["quick", "slow"] });
    expect(file.lines()).toEqual(["quick", "after quick", "slow"]);
  });

  test("kills between steps repeat none, and more of them than its retries do not fail it", async () => {
    const file = scratchFile();
    expect(await get(flows.counting.options({ retries: 1 }).remote(file.path, 6, [0, 2, 5]))).toBe(15);
    expect(file.lines()).toEqual(["0", "1", "2", "3", "4", "5"]);
  });

  test("a replay that asks for something else fails by name, and goes on after a fix", async () => {
    const [file, key] = [scratchFile(), randomUUID()];
    const run = await flows.fickle.submit([file.path], { key, ttl: "10m" });
    await suspended(run, file, 1);
    writeFileSync(`${file.path}.changed`, "");
    await send(key, "go", "went");
    expect((await failureOf(run)).message).toMatch(/has "step first#1" next, .* "step second#1".* retry: true/);
    rmSync(`${file.path}.changed`);
    expect(await get(await flows.fickle.submit([file.path], { key, retry: true, ...BRIEF }))).toBe("went");
    expect(file.lines()).toEqual(["first"]);
  });

  test("messages are kept from before the run, come in order, and count once for each id", async () => {
    const key = randomUUID();
    await send(key, "item", 1, { id: "one" });
    await send(key, "other", "unread");
    // The last message must still find the key, and the end of the file waits for that to expire.
    const run = await flows.collecting.submit([3], { key, ttl: "15s" });
    await suspended(run);
    for (const [value, id] of [[9, "one"], [2, "two"], [9, "two"], [3]]) await send(key, "item", value, { id });
    expect(await get(run)).toEqual([1, 2, 3]);
    expect(await send(key, "item", 4)).toBe(false);
  });

  test("a failure is undone, and a retry makes only the failed call again", async () => {
    const [file, key] = [scratchFile(), randomUUID()];
    writeFileSync(`${file.path}.no-paper`, "");
    const error = await failureOf(await flows.order.submit([file.path], { key, ttl: "10m" }));
    expect([error.constructor, error.message]).toEqual([TaskError, expect.stringContaining("out of paper")]);
    rmSync(`${file.path}.no-paper`);
    await send(key, "approved", true);
    const again = await flows.order.submit([file.path], { key, retry: true, ...BRIEF });
    expect(await get(again)).toMatchObject({ printed: "label o", review: true });
    expect(file.lines()).toEqual(["charge", "label", "refunding", "refunded", "apologize", "label"]);
  });

  test.each([
    [false, ["charge", "label", "refunding", "refunded", "apologize"]],
    [true, ["charge", "label"]],
  ])("a cancel with force: %s leaves %j", async (force, lines) => {
    const file = scratchFile();
    const run = flows.order.remote(file.path, "3d");
    await suspended(run, file, 2);
    cancel(run, { force });
    expect(await failureOf(run)).toBeInstanceOf(CancelledError);
    expect(file.lines()).toEqual(lines);
  });

  test("a cancel and a timeout abort the signal of a step, and the run goes on to undo", async () => {
    const [first, second] = [scratchFile(), scratchFile()];
    const run = flows.hanging.remote(first.path, {});
    await first.written();
    cancel(run);
    expect(await get([run, flows.hanging.remote(second.path, { timeout: 20 })])).toEqual([
      ["CancelledError", expect.stringContaining('"hanging" was cancelled')],
      ["TimeoutError", expect.stringContaining('"step hang#1" timed out after 20 ms')],
    ]);
  });

  test("a step is retried as a task is, under one key", async () => {
    expect(await get(flows.flaky.remote(2, { retryOn: ["TypeError"] }))).toEqual({ attempt: 3, keys: 1 });
    const causeOf = async (options) => (await failureOf(flows.flaky.remote(2, options))).cause;
    expect(await causeOf({})).toMatchObject({ name: "TypeError", message: "attempt 1", status: 503 });
    expect(await causeOf({ retryOn: true, retries: 1 })).toMatchObject({ message: "attempt 2" });
    expect(await causeOf({ cpu: 1 })).toMatchObject({ message: expect.stringContaining('"cpu"') });
  });

  test("a replay throws what was thrown, although the task has ended since", async () => {
    const file = scratchFile();
    writeFileSync(`${file.path}.no-paper`, "");
    const run = flows.catching.remote(file.path);
    await suspended(run, file, 2);
    writeFileSync(`${file.path}.open`, "");
    await send(run, "go");
    const timeout = ["TimeoutError", undefined];
    expect(await get(run)).toEqual([
      [["TaskError", "RangeError"], timeout, timeout, ["SyntaxError", undefined]],
      1,
      "opened",
    ]);
  });

  test("a step may return 100 MB", async () => {
    const file = scratchFile();
    const run = flows.large.remote(file.path, 100e6);
    await suspended(run);
    await send(run, "go");
    expect([await get(run), file.lines()]).toEqual([[100e6, 7], ["make"]]);
  });

  test("a retry of a parent goes on from the journals of its failed children", async () => {
    const [file, key] = [scratchFile(), randomUUID()];
    expect(await get(flows.parent.remote(scratchFile().path))).toEqual([0, 1]);
    writeFileSync(`${file.path}.broken`, "");
    const error = await failureOf(await flows.parent.submit([file.path], { key, ttl: "10m" }));
    expect(error.message).toContain("ENOENT");
    await eventually(status).toMatchObject({ tasks: { running: 0, ready: 0, waiting: 0 } });
    rmSync(`${file.path}.broken`);
    expect(await get(await flows.parent.submit([file.path], { key, retry: true, ...BRIEF }))).toEqual([0, 1]);
    expect(file.lines().sort()).toEqual(["a", "b"]);
  });

  test("a sleep that outlasts its attempt ends at its time", async () => {
    const run = flows.sleeper.remote("4s");
    await suspended(run);
    expect(await get(run)).toBeGreaterThanOrEqual(4000);
  });

  test("what a journal cannot repeat is refused with the remedy", async () => {
    expect((await failureOf(flows.careless.remote())).message).toMatch(/kv\.get\(\).*step\(\)/);
    expect((await failureOf(flows.nesting.remote())).message).toContain("not inside one of its steps");
    await expect(step("stray", () => 1)).rejects.toThrow("only in the function of a workflow()");
    await expect(send("key", "big", new Uint8Array(200_000))).rejects.toThrow(/the limit is 100 KiB/);
  });
});
