// A job that leaves a trace in every topic and list, and then waits: program.ts USER QUEUE
import { actor, get, group, main, put, task, wait } from "heddle";

const [user, queue] = process.argv.slice(2);

const says = task("private-says", (text) => (console.log(text), text), { cpu: 0.1 });
const fails = task("private-fails", () => Promise.reject(new Error("private error")), { cpu: 0.1 });
const stuck = task("private-stuck", (value) => value, { resources: { absent: 1 } });
const Keeper = actor(
  "private-keeper",
  class {
    ping() {}
  },
  { cpu: 0.1 },
);

main(
  async () => {
    const [keeper, room] = [Keeper.create(), await group([{ cpu: 0.1 }])];
    await get([says.remote("private <b>line</b>\n\nevent: end"), keeper.ping.remote()]);
    await wait([fails.remote()]);
    const waiting = stuck.remote(put("private value"));
    console.log(`waiting ${waiting.id}`);
    await get(waiting);
    console.log(keeper, room);
  },
  { name: "private-job", user, queue },
);
