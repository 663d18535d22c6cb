import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { actor, context, get, task } from "heddle";

export const Ledger = actor(
  "ledger",
  class {
    entries = [];
    peer;
    append(entry) {
      return this.entries.push(entry);
    }
    all() {
      return this.entries;
    }
    where() {
      return { node: context().nodeName, pid: process.pid };
    }
    meet(peer) {
      this.peer = peer;
    }
    async hang(gate) {
      appendFileSync(gate, `${JSON.stringify(this.where())}\n`);
      while (!existsSync(`${gate}.open`)) await sleep(20);
    }
    snapshot() {
      return this.entries;
    }
    restore(entries) {
      this.entries = entries;
    }
  },
);

/** Its second half waits at a gate, so that a fault comes in mid-run however fast the machine is. */
export const caller = task(
  "caller",
  async (ledger, name, count, gate) => {
    const refs = [];
    for (let number = 0; number < count; number++) {
      if (number === count / 2) while (!existsSync(`${gate}.open`)) await sleep(20);
      refs.push(ledger.append.remote([name, number]));
    }
    return (await get(refs)).length;
  },
  { cpu: 0 },
);

export const counting = task("counting", function* (count) {
  for (let number = 0; number < count; number++) yield number;
});
