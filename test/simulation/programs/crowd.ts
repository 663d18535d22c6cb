// Long tasks that fill the cluster, so that other work has to reserve or preempt.
import { collectAll, DONE, specOf, start } from "./scripts.js";

export function generateCrowd({ random }, size = random.int(3, 6)) {
  const code = "c0de";
  const tasks = Array.from({ length: size }, () => ({
    cpu: random.pick([500, 1000, 1000, 1000, 2000]),
    millis: random.pick([300, 700, 1200, 2800]),
  }));
  return { code, operations: [{ kind: "crowd", code, tasks }] };
}

function* runCrowd({ code, tasks }, frame) {
  const ids = tasks.map(({ cpu, millis }) =>
    start(frame, specOf(code, { name: "crowd", demand: [["cpu", cpu]] }), function* ({ client }) {
      yield client.timer(millis);
      return DONE;
    }),
  );
  yield* collectAll(frame, [], ids);
}

export const CROWD_OPERATIONS = { crowd: { weight: 0, run: runCrowd } };
