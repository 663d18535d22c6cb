// What is meant to outlive its job is found by name and removed by a last driver. Then nothing may be left.
import { CLASS, DETACHED_ACTORS } from "./actors.js";
import { DETACHED_GROUP } from "./groups.js";
import { NAMESPACE } from "./kv.js";
import { tolerate } from "./scripts.js";

export const TIDYING = { code: "c0de", operations: [{ kind: "tidy" }] };

export function needsTidying({ store, drivers }) {
  const owners = [...store.rows.get("jobs").keys()].map((id) => store.row("jobs", id)[5]);
  const isKept = owners.includes("queue") || store.rows.get("kv").size > 0;
  return isKept && drivers.length === 0 && !owners.includes("driver");
}

function* tidy(_, frame) {
  const { client } = frame;
  const find = (request) => tolerate(frame, ["REJECTED"], client.ask(request));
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
