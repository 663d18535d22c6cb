import { ACTOR_OPERATIONS } from "./actors.js";
import { CROWD_OPERATIONS } from "./crowd.js";
import { GROUP_OPERATIONS } from "./groups.js";
import { KV_OPERATIONS } from "./kv.js";
import { OBJECT_OPERATIONS } from "./objects.js";
import { STREAM_OPERATIONS } from "./streams.js";
import { TARGET_OPERATIONS } from "./targets.js";
import { TASK_OPERATIONS } from "./tasks.js";
import { TIDYING_OPERATIONS } from "./tidying.js";

/**
 * All that a program can do; a feature adds a file of its own. Each operation has a `weight` among the others and:
 * - `generate(scope)`, which gives its fields, or nothing if it does not apply there;
 * - `evaluate(operation, frame)`, its plain meaning, on slots that hold meanings;
 * - `run(operation, frame)`, which does it through `frame.client`, on slots that hold ids.
 */
export const OPERATIONS = {
  ...TASK_OPERATIONS,
  ...OBJECT_OPERATIONS,
  ...ACTOR_OPERATIONS,
  ...STREAM_OPERATIONS,
  ...GROUP_OPERATIONS,
  ...CROWD_OPERATIONS,
  ...KV_OPERATIONS,
  ...TARGET_OPERATIONS,
  ...TIDYING_OPERATIONS,
};
