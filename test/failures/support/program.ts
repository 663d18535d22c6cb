// Drivers for tests that need one in a process of its own: program.ts NAME [ARGUMENT]
import { get, group, main, put } from "heddle";
import { block } from "../../support/block.js";
import { counting, Ledger } from "./actors.js";
import { describeBytes, echo, gated, make } from "./tasks.js";

const PROGRAMS = {
  async hold(gate) {
    const refs = [put(new Uint8Array(300_000)), make.remote(300_000, 1), echo.remote(1)];
    await get(refs);
    console.log("holding");
    await get(gated.remote(gate, refs));
  },

  /** It ends with a stream unread and a cycle of handles, neither of which may keep it waiting. */
  async leave() {
    const reserved = await group([{ cpu: 0.5 }], { name: "reserved", detached: true });
    await group([{ cpu: 0.25 }], { name: "passing" });
    const lasting = Ledger.options({ name: "lasting", detached: true, group: reserved, cpu: 0.5 }).create();
    const [a, b] = ["a", "b"].map((name) => Ledger.options({ name }).create());
    await get([a.meet.remote(b), b.meet.remote(a), lasting.append.remote("first")]);
    globalThis.unread = counting.remote(1e6);
    console.log(JSON.stringify(await get([a.where.remote(), b.where.remote()])));
  },

  async compute(millis) {
    const refs = [put("small"), make.remote(300_000, 1)];
    await get(refs);
    block(Number(millis));
    console.log(JSON.stringify(await get([refs[0], describeBytes.remote(refs[1])])));
  },
};

await main(() => PROGRAMS[process.argv[2]](process.argv[3]));
