import { ACTOR_OPERATIONS } from "./actors.js";
import { CROWD_OPERATIONS } from "./crowd.js";
import { DEPLOYING_OPERATIONS } from "./deploying.js";
import { GROUP_OPERATIONS } from "./groups.js";
import { KEY_OPERATIONS } from "./keys.js";
import { KV_OPERATIONS } from "./kv.js";
import { OBJECT_OPERATIONS } from "./objects.js";
import { PIPELINE_OPERATIONS } from "./pipelines.js";
import { STREAM_OPERATIONS } from "./streams.js";
import { TARGET_OPERATIONS } from "./targets.js";
import { TASK_OPERATIONS } from "./tasks.js";
import { TIDYING_OPERATIONS } from "./tidying.js";
import { RECURSION_OPERATIONS } from "./recursion.js";
import { WORKFLOW_OPERATIONS } from "./workflows.js";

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
  ...RECURSION_OPERATIONS,
  ...KEY_OPERATIONS,
  ...PIPELINE_OPERATIONS,
  ...WORKFLOW_OPERATIONS,
  ...DEPLOYING_OPERATIONS,
  ...KV_OPERATIONS,
  ...TARGET_OPERATIONS,
  ...TIDYING_OPERATIONS,
};
