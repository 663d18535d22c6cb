// What is meant to outlive its job is found by name and removed by a last driver. Then nothing may be left.
import { CLASS, DETACHED_ACTORS } from "./actors.js";
import { DETACHED_GROUP } from "./groups.js";
import { NAMESPACE } from "./kv.js";
import { tolerate } from "./scripts.js";
import { sendMissingWords } from "./workflows.js";

export const TIDYING = { code: "c0de", operations: [{ kind: "tidy" }] };

/** Names belong to a tenant queue, so each that keeps something is tidied in turn. */
export function queueToTidy({ store, drivers }) {
  const jobs = [...store.rows.get("jobs").keys()].map((id) => store.row("jobs", id));
  if (drivers.length > 0 || jobs.some((job) => job[5] === "driver")) return undefined;
  const [key] = store.rows.get("kv").keys();
  return jobs.find((job) => job[5] === "queue")?.[0].queue ?? (key && /root[\w.]*/.exec(key)?.[0]);
}

function* tidy(_, frame) {
  const { client } = frame;
  const find = (request) => tolerate(frame, ["REJECTED"], client.ask(request));
  yield* sendMissingWords(frame);
  for (const name of DETACHED_ACTORS) {
    const id = yield* find({ op: "findActor", name, className: CLASS });
    if (id && (yield* client.ask({ op: "kill", id }))) client.world.count("actors that outlived their job");
  }
  const group = yield* find({ op: "findGroup", name: DETACHED_GROUP });
  if (group && (yield* client.ask({ op: "ungroup", id: group.id })))
    client.world.count("groups that outlived their job");
  for (const key of yield* client.ask({ op: "kvKeys", namespace: NAMESPACE, prefix: "" }))
    yield* client.ask({ op: "kvDelete", namespace: NAMESPACE, key });
}

export const TIDYING_OPERATIONS = { tidy: { weight: 0, run: tidy } };
