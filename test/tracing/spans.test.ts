// A shipped module registers a tracer provider.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect, disconnect, get } from "heddle";
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { onServices } from "../support/modes.js";
import { careless, withStep } from "./fixtures/provider.js";
import { flaky, leaf, Relay } from "./fixtures/tasks.js";
import { inTrace, SPAN_ID, TRACE_ID } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "heddle-test-"));
const SPANS_FILE = join(folder, "spans");
afterAll(() => rmSync(folder, { recursive: true }));
beforeEach(() => writeFileSync(SPANS_FILE, ""));

const exported = () =>
  readFileSync(SPANS_FILE, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** The names from a span up to the driver's. */
function ancestry(spanId) {
  if (spanId === SPAN_ID) return ["driver"];
  const span = exported().find((each) => each.spanId === spanId && each.traceId === TRACE_ID);
  return [span.name, ...ancestry(span.parent)];
}

test("a secret is in no span: neither the attempt's, nor one of the task's own", async () => {
  vi.stubEnv("NODE_KEY", "hunter2");
  onTestFinished(() => disconnect());
  await connect({ embedded: true, runtimeEnv: { env: { SPANS_FILE, KEY: { fromNode: "NODE_KEY" } } } });
  await expect(get(careless.remote())).rejects.toThrow("[secret] is refused");
  expect(readFileSync(SPANS_FILE, "utf8")).not.toContain("hunter2");
  const status = { message: expect.stringContaining("[secret] is refused") };
  expect(exported()).toMatchObject([
    {
      name: "GET /[secret]",
      status,
      attributes: { url: "/?key=[secret]", keys: ["[secret]"] },
      events: [{ attributes: { "exception.message": "[secret] is refused" } }],
    },
    { name: "careless", status },
  ]);
});

onServices(
  () => {
    test("a task has a span of its own, which is exported by the time of its result", async () => {
      const [traceparent, tracestate] = await get(inTrace(() => withStep.remote()));
      expect(ancestry(traceparent.split("-")[2])).toEqual(["leaf", "step", "withStep", "driver"]);
      expect(tracestate).toBe("a=1,b=2");
    });

    test("each attempt has one, with its error", async () => {
      const ref = inTrace(() => flaky.remote(null));
      await get(ref);
      const attempt = (number) => ({ "heddle.task.attempt": number, "heddle.task.id": ref.id });
      expect(exported()).toMatchObject([
        { parent: SPAN_ID, attributes: attempt(1), status: { code: 2, message: expect.stringContaining("not yet") } },
        { parent: SPAN_ID, attributes: attempt(2), status: { code: 0 } },
      ]);
    });

    test("so do an actor's constructor and its calls", async () => {
      const [traceparent] = await get(inTrace(() => Relay.create().pass.remote()));
      expect(ancestry(traceparent.split("-")[2])).toEqual(["leaf", "relay.pass", "driver"]);
      expect(exported()[0]).toMatchObject({ name: "relay", parent: SPAN_ID });
    });

    test("a task that is called outside any trace starts one", async () => {
      const [traceparent] = await get(leaf.remote());
      const [{ traceId, spanId, parent }] = exported();
      expect([traceparent, parent]).toEqual([`00-${traceId}-${spanId}-01`, undefined]);
    });
  },
  { env: { SPANS_FILE } },
);
