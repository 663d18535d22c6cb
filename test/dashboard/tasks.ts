import { setTimeout as sleep } from "node:timers/promises";
import { actor, context, receive, step, task, workflow } from "heddle";

export const MARKUP = `<img src=x onerror="document.title='ran'">`;
export const ESCAPES = "\x1b[31mred\x1b]0;title\x07";

export const read = task("read", (bytes) => new Uint8Array(bytes));
export const measure = task("measure", (bytes) => bytes.length);
export const train = task("train", () => 1, { resources: { gpu: 1 } });
export const report = task("report", (value) => value);
export const hold = task("hold", () => {
  context().progress(0.4);
  return sleep(3_600_000, undefined, { signal: context().signal });
});
export const hostile = task(MARKUP, () => {
  console.log(`printed ${MARKUP}${ESCAPES}`);
  throw new Error(`thrown ${MARKUP}${ESCAPES}`);
});
export const migrate = task("migrate", (path) => {
  if (path.endsWith("bad")) throw new Error("no such table");
});
export const Counter = actor(
  "counter",
  class {
    count = 0;
    bump() {
      return ++this.count;
    }
  },
);
export const review = workflow("review", () => step(MARKUP, () => 1).then(() => receive("approved")));
export const chatty = task("chatty", (lines) => {
  for (let line = 1; line <= lines; line++) console.log(`line ${line}.`);
});
