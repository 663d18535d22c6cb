import { sleep, step, workflow } from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { collecting, counting, flaky, racing } from "./flows.js";

test("local runs each step once, skips sleeps and gives the messages", async () => {
  const [first, second] = [scratchFile(), scratchFile()];
  expect(await counting.local([first.path, 300])).toBe(44_850);
  expect(first.lines()).toHaveLength(300);
  expect(await racing.local([second.path], { messages: { go: [null] } })).toMatchObject({ ends: ["quick", "slow"] });
  expect(await flaky.local([2, { retryOn: true, backoff: "1h" }])).toMatchObject({ attempt: 3 });
  expect(await workflow("nap", () => sleep("30d").then(() => "rested")).local([])).toBe("rested");
  expect(await collecting.local([2], { messages: { item: ["a", "b"] } })).toEqual(["a", "b"]);
});

test("local finds code that does not repeat itself", async () => {
  let calls = 0;
  const drifting = workflow("drifting", () => step(`call ${calls++}`, () => 1));
  await expect(drifting.local([])).rejects.toThrow(
    /has "step call 0#1" next, but its code now asks for "step call 1#1"/,
  );
});

test("local names a message that never comes", async () => {
  await expect(collecting.local([1])).rejects.toThrow(/waits for the message "item" for ever.*messages/);
});
