import { OBJECT_OPERATIONS } from "./objects.js";
import { TASK_OPERATIONS } from "./tasks.js";

/**
 * All that a program can do; a feature adds a file of its own. Each operation has a `weight` among the others and:
 * - `generate(scope)`, which gives its fields, or nothing if it does not apply there;
 * - `evaluate(operation, frame)`, its plain meaning, on slots that hold meanings;
 * - `run(operation, frame)`, which does it through `frame.client`, on slots that hold ids.
 */
export const OPERATIONS = { ...TASK_OPERATIONS, ...OBJECT_OPERATIONS };
