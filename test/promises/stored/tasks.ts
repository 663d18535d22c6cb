// The code inside the stored clusters. Only a node with the resource "later" runs what is `LATER`.
import { readFileSync } from "node:fs";
import { actor, kv, task } from "heddle";

const LATER = { resources: { later: 1 } };

export const double = task("double", (value) => 2 * value);
export const doubleLater = task("double-later", (value) => 2 * value, LATER);
export const measure = task("measure", (bytes, file) => [bytes.length, readFileSync(file.path, "utf8")], LATER);
export const note = task("note", (key) => kv.set(key, true), LATER);

export const Counter = actor(
  "counter",
  class {
    count = 0;
    add(amount) {
      return (this.count += amount);
    }
    snapshot() {
      return this.count;
    }
    restore(count) {
      this.count = count;
    }
  },
);
