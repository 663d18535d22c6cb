// The values that a running task emits, as those who follow it get them.
import type { TaskId } from "./ids.js";
import { KIB } from "./units.js";

export const LARGEST_EMITTED = 64 * KIB;
/** The task, and how many values it had emitted in all its attempts. */
export const CURSOR_PATTERN = /^([\w.:-]{1,200})\/(\d{1,15})$/;

export interface EmitPage<Value = Uint8Array> {
  task: TaskId;
  /** The position of the first value. */
  from: number;
  values: Value[];
  /** What its reader has had is from an earlier attempt. */
  restarted: boolean;
  /** How many values before these were dropped to make room. */
  missed: number;
  /** Nothing follows these. */
  isLast: boolean;
}

/** The cursor of a reader that has had `count` values of the page. */
export function cursorAfter({ task, from }: EmitPage<unknown>, count: number): string {
  return `${task}/${from + count}`;
}
