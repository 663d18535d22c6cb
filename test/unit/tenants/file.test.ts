import { describe, expect, test } from "vitest";
import { UsageError } from "../../../src/protocol/errors.js";
import { decodeTenantFile, MAX_TENANT_FILE_BYTES, parseTenantFile } from "../../../src/config/tenant-file/index.js";

/** The partition's lines start at line 3. */
const partition = (...lines) => ["partitions:", "- name: default", ...lines.map((line) => `  ${line}`)].join("\n");
/** The queues' lines start at line 4. */
const queues = (...lines) => partition("queues:", ...lines);
/** The lines of root.a start at line 5. */
const queue = (...lines) => queues("- name: a", ...lines.map((line) => `  ${line}`));
/** The parent root.a is on line 5 and its child root.a.b on line 8. */
const family = (parent, child) => queue(parent, "queues:", "- name: b", `  ${child}`);
/** The limits start at line 6. */
const limits = (...each) => queue("limits:", ...each.map((limit) => `- {${limit}}`));
/** The rule is on line 5. */
const rule = (text) => partition("queues: [{name: leaf}, {name: top, parent: true}]", "placementrules:", `- {${text}}`);
const policy = (line) => partition("queues: [{name: a}]", line);
const max = (amounts) => `resources: {max: {${amounts}}}`;
const guaranteed = (amounts) => `resources: {guaranteed: {${amounts}}}`;
const limit = (text) => `limits: [{${text}}]`;
const times = (count, each) => Array.from({ length: count }, (_, index) => each(index));
const nested = (depth) => queues(`- ${"{name: q, queues: [".repeat(depth)}${"]}".repeat(depth)}`);

const read = (text) => parseTenantFile(text).partitions[0];
const settings = (text, path = "root.a") => new Map(read(text).queues).get(path);

function refusal(text) {
  try {
    parseTenantFile(text);
  } catch (error) {
    expect(error).toBeInstanceOf(UsageError);
    return error.message;
  }
  return "accepted";
}

describe("a refusal gives the line, the queue and the cause", () => {
  // A path of "" stands for the partition, and null for the file.
  // prettier-ignore
  test.each([
    ["has no partitions", "", 1, null],
    ['the file has the unknown key "partition"', "\npartition: []", 2, null],
    ["not valid YAML", "partitions:\n\t- name: a", 2, null],
    ["not valid YAML", "partitions: []\n]", 2, null],
    ["no-break space on line 2", "partitions:\n- name:\u00a0default\n  queues: []", 2, null],
    ["Remove the ``` lines", "```yaml\npartitions: []\n```", 1, null],
    ["Put a lone * in quotes", queue("submitacl: *"), 5, null],
    ['"name" is given twice', queue("name: b"), 5, null],
    ["has no anchor", queue("resources: *small"), 5, null],
    ["inside its own anchor", queues("- &a {name: a, queues: [*a]}"), 4, null],
    ["merges only mappings", queue("<<: 3"), 5, null],
    ['a partition cannot be named "a.b"', "partitions:\n- name: a.b", 2, null],
    ["another partition has the same name", `${queue()}\n- name: DEFAULT`, 5, ""],
    ["has no queues", partition(), 2, ""],
    ["has no queues", partition("queues: []"), 3, ""],
    ['unknown key "rules"', policy("rules: []"), 4, ""],
    ['enabled cannot be "maybe"', policy("preemption: {enabled: maybe}"), 4, ""],
    ["fair or binpacking", policy("nodesortpolicy: {type: random}"), 4, ""],
    ["the weight of vcore", policy("nodesortpolicy: {resourceweights: {vcore: -1}}"), 4, ""],
    ['unknown key "maxApplications"', queue("maxApplications: 1"), 5, "root.a"],
    ['unknown key "__proto__"', queue("__proto__: {parent: true}"), 5, "root.a"],
    ['unknown key "min"', queue("resources: {min: {}}"), 5, "root.a"],
    ['unknown key "submitacl"', queue("childtemplate: {submitacl: a}"), 5, "root.a"],
    ["queues cannot be a mapping", queue("queues: {name: b}"), 5, "root.a"],
    ["a sibling has the same name", queues("- name: a", "- name: A"), 5, "root.a"],
    ['cannot be named "a.b"', queues("- name: a.b"), 4, "root"],
    ["cannot be named", queues(`- name: ${"a".repeat(65)}`), 4, "root"],
    ["a child has no name", queue("queues:", "- parent: true"), 6, "root.a"],
    ["more than 32 levels", nested(33), 4, `root${".q".repeat(33)}`],
    ["root cannot have resources", queues("- name: Root", `  ${max("vcore: 1")}`), 5, "root"],
    ['max vcore cannot be "1.5"', queue(max("vcore: 1.5")), 5, "root.a"],
    ['max memory cannot be "5m"', queue(max("memory: 5m")), 5, "root.a"],
    ['max memory cannot be "5GB"', queue(max("memory: 5GB")), 5, "root.a"],
    ["max gpu cannot be nothing", queue(max("gpu: ")), 5, "root.a"],
    ["is negative", queue(guaranteed("gpu: -1")), 5, "root.a"],
    ["is too large", queue(max("memory: 8Ei")), 5, "root.a"],
    ["both vcore and cpu", queue(max("vcore: 1, cpu: 1")), 5, "root.a"],
    ["guaranteed vcore 8 is above its max of 4. Lower it, or raise the max.", queue("resources:", "  max: {vcore: 4}", "  guaranteed: {vcore: 8}"), 7, "root.a"],
    ["above its max", queue("childtemplate: {resources: {max: {memory: 1E}, guaranteed: {memory: 2E}}}"), 5, "root.a"],
    ["above the max of 1G of root.a", family(max("memory: 1G"), `queues: [{name: c, ${max("memory: 1Gi")}}]`), 8, "root.a.b.c"],
    ["vcore 2500m in all, above its own guarantee of 2", queue(guaranteed("vcore: 2"), "queues:", `- {name: b, ${guaranteed("vcore: 2")}}`, `- {name: c, ${guaranteed("vcore: 500m")}}`), 5, "root.a"],
    ["memory 3G in all, above its max of 2G", family(max("memory: 2G"), guaranteed("memory: 3G")), 5, "root.a"],
    ["above its own guarantee", family(guaranteed("gpu: 1"), `queues: [{name: c, ${guaranteed("gpu: 2")}}]`), 5, "root.a"],
    ["above the max of 1 of root.a", family(max("gpu: 1"), `queues: [{name: c, ${guaranteed("gpu: 2")}}]`), 7, "root.a.b"],
    ["maxapplications 3 is above the 2 of root.a", family("maxapplications: 2", "maxapplications: 3"), 8, "root.a.b"],
    ["maxapplications is not set", family("maxapplications: 2", "parent: true"), 7, "root.a.b"],
    ['maxapplications cannot be "-1"', queue("maxapplications: -1"), 5, "root.a"],
    ["at most one space", queue("submitacl: ann bob ops"), 5, "root.a"],
    ["adminacl cannot be a list", queue("adminacl: [ann]"), 5, "root.a"],
    ["provided, user, fixed or tag", rule("name: group"), 5, ""],
    ["provided, user, fixed or tag", rule("name: user, parent: {create: true}"), 5, ""],
    ["the tag rule has no value", rule("name: tag"), 5, ""],
    ["the fixed rule has no value", rule("name: fixed"), 5, ""],
    ["joined by dots", rule("name: fixed, value: a..b, create: true"), 5, ""],
    ["and a parent rule", rule("name: fixed, value: root.leaf, parent: {name: user}"), 5, ""],
    ["allow or deny", rule("name: user, filter: {type: block}"), 5, ""],
    ["does not compile", rule('name: user, filter: {users: ["a("]}'), 5, ""],
    ["neither a name nor", rule('name: user, filter: {groups: ["a b"]}'), 5, ""],
    ["only in leaves", rule("name: fixed, value: top"), 5, "root.top"],
    ["not in the file", rule("name: fixed, value: root.top.new"), 5, "root.top.new"],
    ["root.leaf, which is a leaf", rule("name: fixed, value: leaf.new, create: true"), 5, "root.leaf.new"],
    ["root.leaf, which is a leaf", rule("name: user, create: true, parent: {name: fixed, value: leaf}"), 5, "root.leaf"],
    ["no user and no group", limits("maxapplications: 1"), 6, "root.a"],
    ["has no amount", limits("users: [ann], maxapplications: 0"), 6, "root.a"],
    ["are all 0", limits("users: [ann], maxresources: {vcore: 0}"), 6, "root.a"],
    ["not a valid name", limits("users: [1st], maxapplications: 1"), 6, "root.a"],
    ["not a valid name", limits("groups: [a@b], maxapplications: 1"), 6, "root.a"],
    ["named twice", limits("users: [ann], maxapplications: 1", "users: [ann], maxapplications: 2"), 7, "root.a"],
    ['user "ann" comes after "*"', limits('users: ["*", ann], maxapplications: 1'), 6, "root.a"],
    ['"*" is the only group', limits('groups: ["*"], maxapplications: 1'), 6, "root.a"],
    ["vcore 2 is above the 1 of its queue", queue(max("vcore: 1"), limit("users: [ann], maxresources: {vcore: 2}")), 6, "root.a"],
    ["2 is above the 1 of its queue", queue("maxapplications: 1", limit("users: [ann], maxapplications: 2")), 6, "root.a"],
    ['that group "ops" has in root.a', family(limit("groups: [ops], maxresources: {gpu: 1}"), limit("groups: [ops], maxresources: {gpu: 2}")), 8, "root.a.b"],
    ['that user "ann" has in root.a', family(limit('users: ["*"], maxapplications: 1'), limit("users: [ann], maxapplications: 2")), 8, "root.a.b"],
    ["has no maxapplications", family(limit("users: [ann], maxapplications: 1"), limit("users: [ann], maxresources: {gpu: 2}")), 8, "root.a.b"],
    ['that user "ann" has in root.', `${limits("users: [ann], maxapplications: 2")}\n  ${limit("users: [ann], maxapplications: 1")}`, 6, "root.a"],
    ["differ from the partition's", partition(limit("users: [ann], maxapplications: 1"), `queues: [{name: root, ${limit("users: [bob], maxapplications: 1")}}]`), 4, "root"],
  ])("%s (%#)", (cause, text, line, path) => {
    const place = path === null ? "" : `, ${path && `queue ${path} of `}partition "default"`;
    const message = refusal(text);
    expect(message.slice(0, message.indexOf(": "))).toBe(`Line ${line}${place}`);
    expect(message).toContain(cause);
  });

  test("a file with two faults is refused for one after the other", () => {
    const groups = ['- {groups: ["*"], maxapplications: 4}', "- {groups: [ops], maxapplications: 6}"];
    const file = (groups, jobs) =>
      queue(
        ...["limits:", "- {users: [ann@lab], maxapplications: 5}", ...groups],
        ...["queues:", `- {name: b, ${limit(`users: [ann@lab], maxapplications: ${jobs}`)}}`],
      );
    expect(refusal(file(groups, 9))).toMatch(/^Line 8, queue root\.a of .* "ops" comes after "\*"/);
    expect(refusal(file(groups.toReversed(), 9))).toMatch(/^Line 10, queue root\.a\.b of .* 9 is above the 5/);
    expect(refusal(file(groups.toReversed(), 5))).toBe("accepted");
  });
});

describe("a valid file", () => {
  test("gets a root and YuniKorn's defaults", () => {
    const { name, policy, queues } = read("checksum: ABC\npartitions: [{queues: [{name: A, queues: [{name: no}]}]}]");
    expect(name).toBe("default");
    expect(policy).toMatchObject({ rules: [], preemption: true, quotaPreemption: false, nodeSort: "fair" });
    expect(Object.fromEntries(policy.weights)).toEqual({ cpu: 1, memory: 1 });
    expect(queues.map(([path, { isParent }]) => `${path} ${isParent}`).join()).toBe(
      "root true,root.a true,root.a.no false",
    );
    expect(read(nested(32)).queues).toHaveLength(33);
  });

  test("has amounts in heddle's units, sorted and clamped", () => {
    const { max: amounts } = settings(queue(max("vcore: 500m, memory: 2 Gi, gpu: 2, disk: 1E, fpga: 0")));
    const expected = { cpu: 500, disk: Number.MAX_SAFE_INTEGER, fpga: 0, gpu: 2000, memory: 2 ** 31 };
    expect(amounts).toEqual(Object.entries(expected));
  });

  test("may guarantee children what their parent does not name", () => {
    expect(refusal(family(guaranteed("memory: 1G"), guaranteed("vcore: 4")))).toBe("accepted");
  });

  test.each([
    ["application.sort.policy: fair", { sortPolicy: "fair" }],
    ["application.sort.priority: Disabled", { sortsByPriority: false }],
    ["priority.policy: fence, priority.offset: -5", { isPriorityFence: true, priorityOffset: -5 }],
    ["preemption.policy: disabled, preemption.delay: 1m1.1s", { preemptionPolicy: "disabled", preemptionDelay: 61100 }],
    ["preemption.delay: 1us, quota.preemption.delay: 0", { preemptionDelay: 1, quotaPreemptionDelay: 0 }],
    ["z: 1.0, __proto__: x", { others: Object.entries({ ["__proto__"]: "x", z: "1.0" }) }],
  ])("has the properties %s", (text, expected) => {
    expect(settings(queue(`properties: {${text}}`)).properties).toEqual({ others: [], ...expected });
  });

  test.each([
    ["*", true, [], []],
    ["ann *", true, [], []],
    ["ann,bob", false, ["ann", "bob"], []],
    [" ops,dev", false, [], ["ops", "dev"]],
    [" ", false, [], []],
  ])("has the ACL %j", (text, everyone, users, groups) => {
    expect(settings(queue(`submitacl: "${text}"`)).submitAcl).toEqual({ everyone, users, groups });
  });

  test("has rules with parents and filters", () => {
    const filter = 'filter: {type: Deny, users: ["^svc-"], groups: [ops]}';
    expect(read(rule(`name: Tag, value: Team, parent: {name: FIXED, value: Top}, ${filter}`)).policy.rules).toEqual([
      {
        name: "tag",
        create: false,
        value: "team",
        parent: { name: "fixed", create: false, value: "top", parent: null, filter: null },
        filter: { allows: false, users: { pattern: "^svc-" }, groups: ["ops"] },
      },
    ]);
  });

  test("matches nobody with a filter whose names are all ignored", () => {
    const { users } = read(rule('name: user, filter: {users: ["a*", "b*"]}')).policy.rules[0].filter;
    expect("a*").not.toMatch(new RegExp(users.pattern));
  });

  test("has a template only where it says something", () => {
    expect(settings(queue("parent: true", "childtemplate: {maxapplications: 2}")).template.maxJobs).toBe(2);
    expect(settings(queue("parent: true", "childtemplate: {resources: {}}")).template).toBeNull();
  });

  test.each([
    ['"ldap" has no effect', policy("usergroupresolver: {type: ldap}"), 4],
    ["statedumpfilepath", policy("statedumpfilepath: dump.txt"), 4],
    ["is retired, so fifo", queue("properties: {application.sort.policy: stateaware}"), 5],
    ["so 30s is used", queue("properties: {preemption.delay: 10}"), 5],
    ["so 0 is used", queue("properties: {priority.offset: 2147483648}"), 5],
    ["all 0 is ignored", queue(max("gpu: 0")), 5],
    ["no node can have", queue(max("a b: 1")), 5],
    ["no effect on a leaf", queue("childtemplate: {maxapplications: 1}"), 5],
    ["parent: false", family("parent: false", ""), 5],
    ['ignores "1st"', queue("adminacl: ann,1st"), 5],
    ["than in Go", rule('name: user, filter: {users: ["[[:alpha:]]+"]}'), 5],
    ["may never match", rule("name: user, create: true, parent: {name: fixed, value: new}"), 5],
    ["only the first YAML document", `${queue()}\n---\nmore: 1`, 5],
  ])("warns: %s", (cause, text, line) => {
    expect(parseTenantFile(text).warnings).toEqual([expect.stringMatching(`^Line ${line}\\b.*${cause}`)]);
  });
});

describe("a file reads like a clean one", () => {
  const body = `parent: true, maxapplications: 10, ${max("vcore: 2")}`;
  const clean = `${queues(`- {name: a, ${body}}`, `- {name: b, ${body}}`)}\n`;
  const utf16 = Buffer.from(`\uFEFF${clean}`, "utf16le");

  test.each([
    ["aliases", clean.replace("resources: {", "resources: &r {").replace(max("vcore: 2"), "resources: *r")],
    ["a merge key", queues(`- &a {name: a, ${body}}`, "- {name: b, <<: *a}")],
    ["several merges", queues(`- &a {name: a, ${body}}`, "- {<<: [*a, {parent: false}], name: b}")],
    ["quotes", clean.replace(/true|\d+/g, '"$&"')],
    ["tags", clean.replace("10", "!!int 10").replace("2", "!!str 2")],
    ["YAML 1.1", `%YAML 1.1\n---\n${clean.replace("true", "Yes").replace("true", "on").replace("10", "012")}`],
    ["empty values", `${clean.replace("name: a,", "name: a, limits: ~, submitacl: , properties: null,")}  preemption:`],
    ["a BOM and CRLF", `\uFEFF${clean.replaceAll("\n", "\r\n")}`],
  ])("with %s", (_, text) => {
    expect(text).not.toBe(clean);
    expect(parseTenantFile(text)).toEqual(parseTenantFile(clean));
  });

  test.each([
    ["UTF-8 with a BOM and CRLF", Buffer.from(`\uFEFF${clean.replaceAll("\n", "\r\n")}`)],
    ["UTF-16LE", utf16],
    ["UTF-16BE", Buffer.from(utf16).swap16()],
  ])("in %s", (_, bytes) => expect(decodeTenantFile(bytes)).toBe(clean));

  test("unless it is in another encoding, or too large", () => {
    expect(() => decodeTenantFile(Buffer.from("a:\n# café\n", "latin1"))).toThrow(/^Line 2: .*UTF-8/);
    expect(() => decodeTenantFile(utf16.subarray(2))).toThrow(/^Line 1: .*UTF-8/);
    expect(() => decodeTenantFile(Buffer.alloc(MAX_TENANT_FILE_BYTES + 1, 0xff))).toThrow("larger than 4 MiB");
  });
});

describe("size", () => {
  const doubling = (each) =>
    ["a0: &a0 {k: v}", ...times(60, (i) => `a${i + 1}: &a${i + 1} ${each(`*a${i}`)}`)].join("\n");
  const wide = times(150, (i) => `{name: q${i}}`);

  test.each([
    ["aliases", doubling((alias) => `[${alias}, ${alias}]`), "aliases written out"],
    ["merges", doubling((alias) => `{<<: [${alias}, ${alias}]}`), "aliases written out"],
    ["repeated text", `a: &a ${"x".repeat(1e5)}\nb: [${"*a,".repeat(1000)}]`, "aliases written out"],
    ["depth through aliases", doubling((alias) => `[[[${alias}]]]`), "levels deep"],
    ["brackets", "[".repeat(1e5), "levels deep"],
    ["dashes", "- ".repeat(1e5), "levels deep"],
    ["values", `[${"a,".repeat(2e6)}]`, "too many values"],
    ["faults", `"${"\\q".repeat(9e5)}"`, "not valid YAML"],
    ["escapes", `"${"\\q".repeat(2e6)}"`, "too many values"],
    ["dashes that end at once", `${"- ".repeat(1e5)}a\nb`, "levels deep"],
    [
      "queues",
      queues(`- {name: a, queues: &w [${wide}]}`, ...times(99, (i) => `- {name: p${i}, queues: *w}`)),
      "10000 queues",
    ],
  ])("a bomb of %s is refused by the bound that it passes", (_, text, cause) => {
    expect(refusal(text)).toContain(cause);
  });

  test("1,000 queues pass no bound", () => {
    const text = queues(...times(1000, (i) => `- {name: q${i}, submitacl: ann ops, ${max("vcore: 2, memory: 1G")}}`));
    expect(read(text).queues).toHaveLength(1001);
  });
});
