import { expect, test } from "vitest";
import { specOf } from "../support/callers.js";
import { deployed } from "../support/messages.js";
import { alias, inline } from "../support/scenario.js";
import { ask } from "../support/handles.js";

const LARGE = "x".repeat(70_000);

/** The key "large" makes an archive worth its row. */
function ended(ttl = "1h") {
  const scene = deployed({ nodes: { a: { cpu: 4 } } });
  const { sim, produce, running, deliverAnswers } = scene;
  for (const [key, text] of Object.entries({ large: LARGE, k: "first" })) {
    produce(key, { key, ttl });
    sim.finish(running()[0], inline(text));
  }
  deliverAnswers();
  return scene;
}

const lookUp = (sim, key, deployment = "d") => ask(sim.driver, { op: "lookup", key, deployment });
const lastResponse = (sim) => sim.driver.replies.findLast(({ type }) => type === "response").response;

test("an archived key leaves no row of its own, runs no more, and is answered after a takeover", () => {
  const { sim, upload, produce, recall, running, deliverAnswers } = ended();
  upload()();
  expect([sim.tables.tickets.size, sim.tables.objects.size, sim.tables.archives.size]).toEqual([0, 0, 1]);
  produce("k");
  produce("k", { key: "k", args: ["other"] });
  produce("k");
  sim.reload();
  expect(deliverAnswers()).toEqual([]);
  recall();
  expect(
    deliverAnswers()
      .map((each) => each.code ?? each)
      .sort(),
  ).toEqual(["REJECTED", "first", "first"]);
  expect(running()).toEqual([]);
});

test("a new key does not wait, and one that only shares a hash runs", () => {
  const { upload, produce, recall, running } = ended();
  upload()();
  produce("new");
  expect(running()).toHaveLength(1);
  produce("k");
  recall(() => null);
  expect(running()).toHaveLength(2);
});

test("a key that is used while its archive goes up stays in Redis", () => {
  const { sim, upload } = ended();
  const report = upload();
  const id = lookUp(sim, "k");
  report();
  expect([sim.get(id), sim.tables.tickets.size]).toEqual(["first", 1]);
});

test("a submitted key comes back with the same ref, and with all that its value refers to", () => {
  const { sim, upload, recall } = ended();
  const call = { id: sim.driver.peer.mint(), args: Buffer.from(""), inputs: [], refs: [] };
  const id = ask(sim.driver, { op: "submit", spec: specOf(), call, key: "s", ttl: 60_000, retry: false });
  const code = sim.inside(id);
  const child = code.submit();
  sim.finish(id, alias(code.all([child, code.put("beside")])));
  const large = sim.nodes.a.blob(200_000);
  sim.finish(child, large);
  sim.driver.release(id);
  upload()();
  sim.reload();
  sim.find({ kind: "listed", keys: [large.blob.key] });
  expect([sim.tables.objects.size, sim.trash]).toEqual([0, []]);

  expect(lookUp(sim, "s", null)).toBeUndefined();
  recall();
  expect(lastResponse(sim)).toBe(id);
  expect(sim.get(id)).toEqual([expect.objectContaining({ blob: large.blob }), "beside"]);
  sim.driver.release(id);
  sim.pass(61_000);
  expect(sim.trash).toEqual([large.blob.key]);
});

test("a failed key comes back failed, and a retry runs it", () => {
  const { sim, upload, produce, recall, running, deliverAnswers } = ended();
  produce("bad");
  sim.fail(running()[0]);
  const answers = deliverAnswers();
  upload()();
  produce("bad");
  recall();
  expect([deliverAnswers(), running()]).toEqual([answers, []]);
  produce("bad", { key: "bad", retry: true });
  expect(running()).toHaveLength(1);
});

test("a key whose archive is lost says so, and does not run again", () => {
  const { upload, produce, recall, running, deliverAnswers } = ended();
  upload()();
  produce("k");
  const error = { code: "OBJECT_LOST", message: "gone" };
  recall(() => error);
  expect([deliverAnswers(), running()]).toEqual([[error], []]);
});

test("an archive goes with its last key, and the key is then new", () => {
  const { sim, bucket, upload, produce, running } = ended("10s");
  upload()();
  sim.reload();
  sim.pass(11_000);
  expect([sim.tables.archives.size, sim.trash]).toEqual([0, [...bucket.keys()]]);
  produce("k");
  expect(running()).toHaveLength(1);
});

test("an archived key is still its sender's", () => {
  const { sim, upload, produce, recall, running, deliverAnswers } = ended();
  produce("own", { key: "own" }, "ann");
  sim.finish(running()[0], inline("ann's"));
  deliverAnswers();
  upload()();
  for (const user of ["bob", "ann"]) produce("own", { key: "own" }, user);
  recall();
  expect(deliverAnswers().map((each) => each.message ?? each)).toEqual([
    expect.stringMatching(/another user/),
    "ann's",
  ]);
});
