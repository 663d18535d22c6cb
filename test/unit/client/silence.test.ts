import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Scope } from "../../../src/client/objects/scope.js";
import { unlessSilent } from "../../../src/client/driver/silence.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("work that takes long is waited for, until the cluster has answered nothing for 30 s", async () => {
  const runtime = { unansweredFor: 0, send() {} };
  const settled = vi.fn();
  const terms = { call: "submit()", consequence: "Try again." };
  void unlessSilent(new Scope(runtime), new Promise(() => {}), terms).then(settled, settled);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(settled).not.toHaveBeenCalled();
  runtime.unansweredFor = 30_000;
  await vi.advanceTimersByTimeAsync(2000);
  expect(settled.mock.calls).toMatchObject([
    [{ code: "CONNECTION", message: expect.stringMatching(/no answer.*Try again/) }],
  ]);
});
