import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { actor, batch, context, get, RetryAfter, step, task, use, workflow } from "heddle";
import * as v from "valibot";
import { z } from "zod";

use({
  call({ meta }, next) {
    if (meta.request) meta.hops = `${Number(meta.hops ?? 0) + 1}`;
    next();
  },
  async run({ task, meta }, next) {
    if (meta.refuse) throw new Error(`${task} is refused`);
    // It swallows the error, and returns nothing.
    await next().catch((error) => meta.errors && appendFileSync(meta.errors, `${task}: ${error.message}\n`));
  },
});

export const note = task(
  "note",
  async (file, text, failures = 0) => {
    appendFileSync(file, `start ${text}\n`);
    await pause(10);
    appendFileSync(file, `end ${text}\n`);
    if (context().attempt <= failures) throw new Error("flaky");
    return text;
  },
  { cpu: 0.1, retryOn: true, backoff: 20 },
);

export const limited = task(
  "limited",
  (wait) => {
    if (context().attempt === 1) throw new Error("HTTP 429", { cause: new RetryAfter(wait) });
    return context().attempt;
  },
  { retries: 0 },
);

export const patient = workflow("patient", () =>
  step("ask", ({ attempt }) => (attempt < 3 ? Promise.reject(new RetryAfter(10)) : attempt), { retries: 0 }),
);

export const measure = batch(
  "measure",
  (items) => {
    if (items.includes("throw")) throw new Error("one is bad");
    if (items.includes("exit")) process.exit(1);
    return items.map((item) =>
      item === "error"
        ? new RangeError("this is bad")
        : item === "large"
          ? new Uint8Array(300_000)
          : [item.length, items.length],
    );
  },
  { size: 8, wait: "10s", retries: 0, input: z.string() },
);

export const narrate = task("narrate", async (gate, words, failure = undefined) => {
  const { emit, attempt } = context();
  for (const word of words) emit({ word, attempt });
  while (!existsSync(`${gate}.${attempt}`)) await pause(10);
  if (failure === "crash" && attempt === 1) process.exit(1);
  if (failure === "throw") throw new Error("out of words");
  emit({ word: "end", at: new Date(0) });
  return words.length;
});

export const whoAsks = task("whoAsks", async (depth) => (depth > 0 ? get(whoAsks.remote(depth - 1)) : context().meta));
export const Asked = actor(
  "asked",
  class {
    who() {
      return context().meta;
    }
  },
);
export const askActor = task("askActor", () => get(Asked.create().who.remote()));
export const broken = task("broken", () => Promise.reject(new Error("no stock")));

export const invite = task("invite", (person, times) => ({ ...person, times }), {
  input: [z.object({ email: z.email(), tags: z.array(z.string()).default([]) }), v.pipe(v.number(), v.minValue(1))],
});
