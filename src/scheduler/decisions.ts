// What a scheduling pass can decide.
import type { StepOutput } from "../handlers/step-output.js";
import type { Millis } from "../protocol/ids.js";
import type { Allocation, Node, Ready, Task } from "../state/records.js";
import type { Reservation } from "../state/reservations.js";
import type { TaskSet } from "../state/task-sets.js";

export type Decision =
  /** On a new allocation. */
  | { kind: "start"; entry: Ready; node: Node }
  | { kind: "queue"; entry: Ready; allocation: Allocation }
  /** Ahead of its inputs, which attempts on that node make. */
  | { kind: "chain"; task: Task; allocation: Allocation }
  /** It waits for a busy node that has its inputs. */
  | { kind: "linger"; entry: Ready; until: Millis }
  /** Other work wants the room, so the allocation takes no more. */
  | { kind: "seal"; allocation: Allocation }
  | { kind: "unfit"; entry: Ready }
  /** In room that a feature has kept, and gives up on the node that `vacate` names. */
  | { kind: "replace"; entry: Ready; vacate(out: StepOutput): Node }
  | { kind: "reserve" | "unreserve"; reservation: Reservation }
  /** No reservation would help it for now. */
  | { kind: "postpone"; taskSet: TaskSet };
