import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { context, get, kv, put, receive, send, sleep, step, task, wait, workflow } from "heddle";

const note = (path, line) => appendFileSync(path, `${line}\n`);
const noted = (path, name, value = name) => step(name, () => (note(path, name), value));

async function untilExists(path, signal) {
  while (!existsSync(path)) await pause(10, undefined, { signal });
}

async function untilNoted(path, line, signal) {
  await untilExists(path, signal);
  while (!readFileSync(path, "utf8").includes(line)) await pause(10, undefined, { signal });
}

export const label = task("label", (path, id) => {
  note(path, "label");
  if (existsSync(`${path}.no-paper`)) throw new RangeError("out of paper");
  return `label ${id}`;
});

export const gated = task("gated", (path) => untilExists(path).then(() => "opened"), { cpu: 0 });

export const order = workflow("order", async (path, nap = 0, timeout = undefined) => {
  const payment = await noted(path, "charge", { paid: 5n });
  try {
    const printed = await get(label.remote(path, "o"));
    await sleep(nap);
    return { payment, printed, review: await receive("approved", { timeout }) };
  } catch (error) {
    await step("refund", async () => {
      note(path, "refunding");
      if (existsSync(`${path}.slow`)) await untilExists(`${path}.open`);
      note(path, "refunded");
    });
    await noted(path, "apologize");
    throw error;
  }
});

/** What it does after the race depends on who won it, and on the order in which its branches end. */
export const racing = workflow("racing", async (path) => {
  const ends = [];
  const branch = async (name, work) => {
    await step(name, ({ signal }) => work(signal).then(() => note(path, name)));
    await step("shared", () => name).then((value) => ends.push(value));
    return name;
  };
  const branches = [branch("slow", (signal) => untilNoted(path, "after", signal)), branch("quick", () => pause(0))];
  const winner = await Promise.race([...branches, sleep("1h")]);
  await noted(path, `after ${winner}`);
  await Promise.all(branches);
  await receive("go");
  return { winner, ends, attempt: context().attempt };
});

export const counting = workflow("counting", async (path, count, dieAt = []) => {
  let sum = 0;
  for (let index = 0; index < count; index++) {
    sum += await step("add", () => (note(path, index), index));
    if (dieAt.includes(index) && !existsSync(`${path}.${index}`)) {
      note(`${path}.${index}`, "");
      process.kill(process.pid, "SIGKILL");
    }
  }
  return sum;
});

/** It reads a file outside any step. */
export const fickle = workflow("fickle", async (path) => {
  await noted(path, existsSync(`${path}.changed`) ? "second" : "first");
  return receive("go");
});

export const collecting = workflow("collecting", async (count) => {
  const values = [];
  while (values.length < count) values.push(await receive("item"));
  return values;
});

export const flaky = workflow("flaky", (failures, options) => {
  const keys = new Set();
  const attemptIt = ({ attempt, key }) => {
    keys.add(key);
    if (attempt <= failures) throw Object.assign(new TypeError(`attempt ${attempt}`), { status: 503 });
    return { attempt, keys: keys.size };
  };
  return step("try", attemptIt, { backoff: 1, ...options });
});

export const hanging = workflow("hanging", (path, options) =>
  step("hang", ({ signal }) => (note(path, "began"), untilExists(`${path}.never`, signal)), options).catch((error) =>
    noted(path, "undone", [error.constructor.name, error.message]),
  ),
);

export const catching = workflow("catching", async (path) => {
  const errors = [];
  const keep = (error) => errors.push([error.constructor.name, error.cause?.constructor.name]);
  const slow = gated.remote(`${path}.open`);
  await get(label.remote(path, "o")).catch(keep);
  await get(slow, { timeout: 10 }).catch(keep);
  await receive("none", { timeout: 10 }).catch(keep);
  await step("throw", () => JSON.parse("{")).catch(keep);
  const { ready } = await wait([slow, put(1)]);
  await noted(path, "caught");
  await receive("go");
  return [errors, ready.length, await get(slow)];
});

export const large = workflow("large", async (path, size) => {
  const bytes = await step("make", () => (note(path, "make"), new Uint8Array(size).fill(7)));
  await receive("go");
  return [bytes.length, bytes.at(-1)];
});

export const child = workflow("child", async (path, name) => {
  await noted(path, name);
  await step("check", () => existsSync(`${path}.broken`) && readFileSync(`${path}.missing`));
  return receive("word");
});

export const parent = workflow("parent", async (path) => {
  const children = ["a", "b"].map((name) => child.remote(path, name));
  for (const [index, ref] of children.entries()) await send(ref, "word", index);
  return get(children);
});

export const sleeper = workflow("sleeper", async (time) => {
  const before = await step("before", Date.now);
  await sleep(time);
  return (await step("after", Date.now)) - before;
});

export const careless = workflow("careless", () => kv.get("outside a step"));
export const nesting = workflow("nesting", () => step("outer", () => step("inner", () => 1)));
