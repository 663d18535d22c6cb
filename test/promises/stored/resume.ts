// Finishes what fill-2.ts has left, and prints what came of it.
import { get, kv, lookup, main, send } from "heddle";
import { stamp } from "./tasks-2.js";

const valueOf = async (name) => get(await lookup(name));

main(
  async () => {
    await Promise.all([send("approval", "approved", true), send("turn-1", "go")]);
    const [approval, ...inTurn] = await Promise.all(["approval", "turn-1", "turn-2"].map(valueOf));
    const cached = (await get(stamp.remote())) === (await kv.get("stamp"));
    console.log(JSON.stringify({ approval, inTurn, cached, large: (await valueOf("zeros")).length }));
  },
  { user: "ann", queue: "root.team" },
);
