import { expect, test } from "vitest";
import { RetryAfter } from "../../../src/client/tasks/retry-after.js";
import { waitAskedBy } from "../../../src/protocol/values/thrown.js";
import { thrown } from "../support/batches.js";
import { question } from "../support/questions.js";
import { on, withTargets } from "../support/targets.js";

test("RetryAfter costs no retry, and pauses its target for every job, through a failover", () => {
  const { sim, shown } = withTargets({ api: {}, other: {} });
  const task = sim.submit({ retries: 0, ...on("api") });
  sim.report(task, "failed", { failure: thrown({ retryAfter: 30_000 }) });
  const [same, elsewhere] = ["api", "other"].map((path) => sim.job(path).submit(on(path)));
  sim.pass(20_000);
  sim.reload();
  expect(shown("api")[0].paused).toEqual({ until: sim.now + 10_000 });
  expect(question(sim, { op: "explain", id: same }).reason.text).toBe('Target "api" is paused for another 10 s.');
  sim.pass(9999);
  expect(sim.placed([task, same, elsewhere])).toEqual([elsewhere]);
  sim.pass(1);
  expect(sim.placed([task, same])).toEqual([task, same]);
});

test("a pause by hand holds below its target, makes no orphan, and no RetryAfter shortens it", () => {
  const { sim, request, status } = withTargets({ "host/db": {} });
  const running = sim.submit(on("host/db"));
  request("pauseTarget", { path: "host", wait: null });
  request("pauseTarget", { path: "host/db", wait: null });
  expect(status().targets).toMatchObject({
    orphans: [],
    warnings: [expect.stringContaining("targets resume host"), expect.any(String)],
  });
  sim.report(running, "failed", { failure: thrown({ retryAfter: 1000 }) });
  sim.pass(5000);
  sim.reload();
  expect(request("resumeTarget", { path: "host/db" })).toBe(true);
  expect(sim.placed([running])).toEqual([]);
  expect([1, 2].map(() => request("resumeTarget", { path: "host" }))).toEqual([true, false]);
  expect(sim.placed([running])).toEqual([running]);
  expect(request("pauseTarget", { path: "hots", wait: null }).message).toMatch(/cannot be paused.*"hots"/);
});

test.each([
  ["30s", 30_000],
  [250, 250],
  ["120", 120_000],
  [null, 1000],
  ["Wed, 21 Oct 2015 07:28:00 GMT", 0],
])("RetryAfter reads %j, and is found as a cause", (when, wait) => {
  expect(waitAskedBy(new Error("wrapped", { cause: new RetryAfter(when) }))).toBe(wait);
});

test("RetryAfter refuses what is no time", () => {
  expect(() => new RetryAfter("soon")).toThrow(/RetryAfter must be .* not "soon"/);
});
