// How long one `submit` takes to be acknowledged.
import { main } from "heddle";
import { medianMillis, report, WARM_UP_TASKS } from "./measuring.js";
import { identity } from "./workloads.js";

const submit = async (index: number): Promise<void> => (await identity.submit([index], { ttl: 0 }))[Symbol.dispose]();

main(async () => {
  await medianMillis(WARM_UP_TASKS, submit);
  const from = Date.now();
  report("submit", await medianMillis(1000, submit), from);
});
