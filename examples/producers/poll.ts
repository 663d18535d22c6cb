// Polls the work that web-server.ts has started. It needs only the id: not the task's code, and not that server.
//   heddle run examples/producers/poll.ts ID
import { setTimeout as sleep } from "node:timers/promises";
import { get, inspect, lookup, main, UsageError } from "heddle";

main(async () => {
  const id = process.argv[2];
  const ref = id ? await lookup<number>(id) : undefined;
  if (!ref) throw new UsageError("No work has this id: give one that the web server returned in the last hour.");
  for (let { state } = await inspect(ref); state !== "done" && state !== "failed"; { state } = await inspect(ref)) {
    console.log(state);
    await sleep(500);
  }
  console.log(`${await get(ref)} words`);
});
