import { request as plain } from "node:http";
import { request as secure } from "node:https";
import { text as textOf } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { Tokens } from "../../src/store/tokens.js";

export const TENANTS = `partitions:
  - name: default
    queues:
      - name: root
        queues:
          - { name: red, submitacl: "alice reds", adminacl: "chief" }
          - { name: blue, submitacl: "bob,heddle" }
`;

/** The address that a command with `--http` or `--dashboard` has printed. */
export const urlOf = async (command) => (await command.printed(/http:\/\/127\.0\.0\.1:\d+/))[0];

/** Adds a replica that serves HTTP, and gives its address. */
export async function serve(cluster, { flags = [], env = {} } = {}) {
  const replica = await cluster.addScheduler({ flags: ["--http", "0", ...flags], env });
  return (await replica.printed(/are at (https?:\/\/[\d.]+:\d+)/))[1];
}

export function tokenFor(cluster, user, role, groups = [user]) {
  return new Tokens(cluster.redis, cluster.name).create({ user, groups, role });
}

/** `line` is a method and a path. Unlike `fetch`, it sends any header. A body that is not text is sent as JSON. */
export function open(url, line, { token = undefined, body = undefined, headers = {}, ca = undefined } = {}) {
  const [method, path] = line.split(" ");
  const all = {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(body !== undefined && { "content-type": "application/json" }),
    ...headers,
  };
  return new Promise((resolve, reject) =>
    (url.startsWith("https") ? secure : plain)(url + path, { method, headers: all, ca, agent: false }, resolve)
      .on("error", reject)
      .end(typeof body === "string" ? body : JSON.stringify(body)),
  );
}

export async function call(url, line, options = {}) {
  const response = await open(url, line, options);
  const { statusCode: status, headers } = response;
  const text = await textOf(response);
  const json = headers["content-type"]?.startsWith("application/json") ? JSON.parse(text) : undefined;
  return { status, headers, text, json, message: json?.error?.message };
}

/** Gathers server-sent events. Those with a name are in `notices`. */
export function gather(response) {
  const reader = { events: [], notices: [], lastId: undefined, hasEnded: false };
  let rest = "";
  onTestFinished(() => void response.destroy());
  response.on("close", () => (reader.hasEnded = true));
  response.setEncoding("utf8").on("data", (chunk) => {
    const blocks = (rest + chunk).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const { id, event, data } = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));
      reader.lastId = id ?? reader.lastId;
      if (event) reader.notices.push({ event, ...JSON.parse(data) });
      else if (data) reader.events.push(JSON.parse(data));
    }
  });
  return reader;
}

export async function listen(url, path, options = {}) {
  const response = await open(url, `GET ${path}`, options);
  if (response.statusCode !== 200) throw new Error(await textOf(response));
  return gather(response);
}
