import { describe, expect, test } from "vitest";
import { parseFilePrefix } from "../../../src/protocol/producers/allowed-files.js";
import { parseMessage } from "../../../src/protocol/producers/producer.js";
import { submissionOf } from "../../../src/replica/producers/submission.js";
import { CODE } from "../support/callers.js";
import { list, question } from "../support/questions.js";
import { scenario } from "../support/scenario.js";
import { configure, join } from "../support/tenants.js";
import { ask } from "../support/handles.js";

function submission(fields, broker, user = undefined) {
  const message = parseMessage({ deployment: "d", ...(!fields.tasks && { task: "f" }), ...fields });
  const original = { broker, body: Buffer.from("{}"), messageId: null, replyTo: null, user };
  return submissionOf(message, fields.key ?? "k", message.steps, original);
}

/** A deployment of the user "owner". Each way in gives "taken", or the refusal. */
function deployed() {
  const sim = scenario();
  const owner = join(sim, "default", { user: "owner" });
  const deploy = (more = {}) =>
    ask(owner, { op: "deploy", name: "d", hash: CODE, tasks: [["f", {}]], keep: 3, ...more });
  const grants = (user) => question(sim, { op: "grants", viewer: { user, groups: [user] } });
  const produce = (broker, user, fields = {}) => {
    const before = sim.tables.answers.size;
    sim.deliver({ kind: "produced", submissions: [submission(fields, broker, user)] });
    return [...sim.tables.answers.values()][before]?.error.message ?? "taken";
  };
  const http = (user, fields = {}) =>
    question(sim, { op: "submit", submission: submission(fields, "bullmq") }, grants(user)).rejected ?? "taken";
  const read = (user, key = "k") => question(sim, { op: "result", deployment: "d", key }, grants(user));
  deploy();
  return { sim, deploy, grants, produce, http, read };
}

const withAcl = (acl) => `queues: [{name: root, queues: [{name: default, submitacl: "${acl}"}]}]`;

test.each([
  ["ann", "ann", /^taken/],
  ["ann", "bob", /^userId: user "bob" may not submit/],
  ["ann", undefined, /^userId: it is missing/],
  ["nobody,undefined,null", undefined, /^userId: it is missing/],
  ["*", undefined, /^taken/],
  [undefined, undefined, /^taken/],
])("under the ACL %s, an AMQP message of the user %s gives %s", (acl, user, outcome) => {
  const { sim, produce } = deployed();
  if (acl) configure(sim, withAcl(acl));
  expect(produce("amqp", user)).toMatch(outcome);
});

describe("with no tenant file", () => {
  test("a user sees only their own jobs", () => {
    const { sim, grants } = deployed();
    const [ann] = ["ann", "bob"].map((user) => join(sim, "default", { user }));
    expect(list(sim, "jobs", {}, { grants: grants("ann") }).rows.map(({ id }) => id)).toEqual([ann.jobId]);
  });

  test("a key is its sender's and its deployer's, by any way in and after a takeover", () => {
    const { sim, produce, http, read } = deployed();
    expect([http("ann"), produce("amqp", "ann", { key: "amqp" })]).toEqual(["taken", "taken"]);
    sim.reload();
    for (const key of ["k", "amqp"]) {
      for (const user of ["ann", "owner"]) {
        expect(read(user, key)).toMatchObject({ key });
        expect([http(user, { key }), produce("amqp", user, { key })]).toEqual(["taken", "taken"]);
      }
      expect(() => read("bob", key)).toThrow("another tenant");
      for (const outcome of [
        http("bob", { key }),
        produce("amqp", "bob", { key }),
        produce("amqp", undefined, { key }),
      ])
        expect(outcome).toMatch(/has been used by another user/);
    }
    expect(read("bob", "absent")).toBe(null);
  });

  test("a message may name only what its sender or the deployment's user has kept, until a tenant file shares it", () => {
    const { sim, produce, http } = deployed();
    for (const user of ["ann", "owner"]) {
      const driver = join(sim, "default", { user });
      ask(driver, { op: "keep", name: user, id: driver.put("kept") });
    }
    sim.reload();
    const naming = ($object, key) => ({ key, args: [{ $object }] });
    for (const outcome of [http("bob", naming("ann", "1")), produce("amqp", undefined, naming("ann", "2"))])
      expect(outcome).toMatch(/^args\[0\]\.\$object: "ann" is kept by another user/);
    expect([http("ann", naming("ann", "3")), http("bob", naming("owner", "4"))]).toEqual(["taken", "taken"]);
    expect(produce("bullmq", undefined, naming("ann", "5"))).toBe("taken");
    configure(sim, withAcl("bob"));
    expect(http("bob", naming("ann", "6"))).toBe("taken");
  });

  test("a key that came with no user is shown to no other token", () => {
    const { produce, read } = deployed();
    produce("bullmq", undefined);
    expect(() => read("bob")).toThrow("another tenant");
  });

  test("a key stays its sender's when another runs it again", () => {
    const { sim, produce, http, read } = deployed();
    http("ann");
    sim.fail([...sim.nodes.a.attempts.keys()][0], "fatal");
    produce("bullmq", undefined, { retry: true });
    expect(read("ann")).toMatchObject({ state: expect.any(String) });
  });
});

test("those whom an ACL lets in share a deployment's keys", () => {
  const { sim, produce, http, read } = deployed();
  configure(sim, withAcl("ann,bob"));
  expect([http("ann"), http("bob"), produce("amqp", "bob")]).toEqual(["taken", "taken", "taken"]);
  expect(read("bob")).toMatchObject({ key: "k" });
});

describe("a $file", () => {
  const REFUSED = /does not allow the \$file .*--allow-file/;
  const args = ($file) => [{ deep: [{ $file }] }];

  test.each([
    ["s3://b/in/x", /^taken/],
    ["s3://b/in/deep/..x", /^taken/],
    ["s3://b/in-private/x", REFUSED],
    ["s3://b2/in/x", REFUSED],
    ["s3://b/in/../x", REFUSED],
    ["s3://b/in/..\\x", REFUSED],
  ])("at %s gives %s", (url, outcome) => {
    const { sim, deploy, produce, http } = deployed();
    deploy({ filePrefixes: [parseFilePrefix("s3://b/in", "it", undefined)] });
    sim.reload();
    expect(http("ann", { args: args(url) })).toMatch(outcome);
    expect(produce("bullmq", undefined, { key: "g", tasks: { a: { task: "f", args: args(url) } } })).toMatch(outcome);
  });

  test("is refused again after a deploy that names no prefix", () => {
    const { deploy, http } = deployed();
    deploy({ filePrefixes: ["s3://b/"] });
    deploy();
    expect(http("ann", { args: args("s3://b/x") })).toMatch(REFUSED);
  });

  test.each([
    ["s3://own", /cluster's own values/],
    ["s3://own/heddle/a", /cluster's own values/],
    ["s3://b/in/*", /plain prefix/],
    ["s3://b/../", /plain prefix/],
    ["/data", /must be an address/],
  ])("cannot be allowed below %s", (prefix, problem) => {
    expect(() => parseFilePrefix(prefix, "--allow-file", "s3://own/heddle/")).toThrow(problem);
  });
});
