import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { History } from "../../../src/http/inspect/history.js";
import { openApi } from "../../../src/http/openapi.js";
import { ROUTES } from "../../../src/http/routes/index.js";
import { startHttp } from "../../../src/http/server.js";
import { LIST_NAMES } from "../../../src/protocol/lists.js";
import { openSeal, sealOf } from "../../../src/replica/producers/seal.js";
import { SILENT } from "../../../src/support/log.js";
import { call, gather, listen, open } from "../../http/support.js";
import { ROOT } from "../../support/processes.js";
import { until } from "../../support/waiting.js";

/** An embedded cluster of which only the history is there. */
function sourceOf(eventsAfter) {
  async function* eventsBefore() {}
  return { cluster: "embedded", partitions: async () => ["default"], eventsAfter, eventsBefore };
}

async function serve(source) {
  const server = await startHttp({ host: "127.0.0.1", port: 0, source, replica: undefined, log: SILENT });
  onTestFinished(() => server.close());
  return server.url;
}

test("a reader that takes nothing is sent no more, and then hears how much it has missed", async () => {
  const [KEPT, TOTAL] = [2, 5000];
  const events = [{ type: "stdout", job: "default.1", text: "x".repeat(100_000) }];
  let [oldest, read, polls] = [1, 0, 0];
  const url = await serve(
    sourceOf(async (_, topic, after) => {
      if (topic !== "logs") return (polls++, []);
      read = Math.max(after + 1, oldest);
      return read > TOTAL ? [] : [{ topic, at: 0, last: read, events }];
    }),
  );
  const stalled = await open(url, "GET /api/events/logs");
  // Another reader's polls are the clock.
  await listen(url, "/api/events/nodes");
  await until(() => polls > 3);
  expect(read).toBeLessThan(TOTAL / 10);

  oldest = TOTAL - KEPT + 1;
  const reader = gather(stalled);
  await until(() => reader.lastId === `${TOTAL}`);
  expect(reader.notices).toEqual([{ event: "missed", missed: TOTAL - reader.events.length }]);
});

test("an embedded cluster has no dead letters and takes no messages", async () => {
  const url = await serve(sourceOf(undefined));
  for (const line of ["GET /api/dead-letters", "POST /api/submit", "GET /api/results/a/b"])
    expect(await call(url, line)).toMatchObject({ status: 404, message: expect.stringContaining("embedded") });
});

test("asking for a job before it starts does not hide it from its owner", async () => {
  const jobs = new Map();
  const history = new History(sourceOf(undefined), async (id) => jobs.get(id));
  expect(await history.ownerOf("default.7")).toBeUndefined();
  jobs.set("default.7", { queue: "root.a", user: "ann" });
  expect(await history.ownerOf("default.7")).toEqual({ queue: "root.a", user: "ann" });
});

test("a seal holds for one user, message, reply address and cluster", () => {
  const replyTo = { broker: "amqp", queue: "q", correlationId: null };
  const original = { broker: "amqp", body: Buffer.from("{}"), messageId: "1", replyTo };
  const seal = sealOf(original, "ann b", "secret");
  expect(openSeal(seal, original, "secret")).toBe("ann b");
  expect(openSeal(seal, original, "another")).toBeUndefined();
  expect(openSeal(seal.replace(" ann", " bob"), original, "secret")).toBeUndefined();
  for (const change of [{ body: Buffer.from("[]") }, { messageId: "2" }, { replyTo: { ...replyTo, queue: "r" } }])
    expect(openSeal(seal, { ...original, ...change }, "secret")).toBeUndefined();
});

test("the OpenAPI document says what each route answers", () => {
  const operations = Object.values(openApi(ROUTES).paths).flatMap(Object.values);
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(ROUTES.length);
  expect(operations.filter(({ responses }) => !responses[200].content).map(({ summary }) => summary)).toEqual([]);
});

test("the manual's table has every route", () => {
  const table = readFileSync(`${ROOT}docs/reference/http.md`, "utf8")
    .match(/^\| `(GET|PUT|POST|DELETE) .*?\|/gm)
    .join();
  const lists = LIST_NAMES.map((name) => `/api/${name}`);
  expect(
    ROUTES.map(({ path }) => path).filter((path) => !lists.includes(path) && !table.includes(`${path}\``)),
  ).toEqual([]);
});
