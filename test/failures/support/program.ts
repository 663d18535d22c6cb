// Drivers for tests that need one in a process of its own: program.ts NAME [ARGUMENT]
import { get, main, put } from "heddle";
import { describeBytes, echo, gated, make } from "./tasks.js";

const PROGRAMS = {
  async hold(gate) {
    const refs = [put(new Uint8Array(300_000)), make.remote(300_000, 1), echo.remote(1)];
    await get(refs);
    console.log("holding");
    await get(gated.remote(gate, refs));
  },

  async compute(millis) {
    const refs = [put("small"), make.remote(300_000, 1)];
    await get(refs);
    for (const end = Date.now() + Number(millis); Date.now() < end;);
    console.log(JSON.stringify(await get([refs[0], describeBytes.remote(refs[1])])));
  },
};

await main(() => PROGRAMS[process.argv[2]](process.argv[3]));
