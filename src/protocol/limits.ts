import { formatSize, KIB, MIB } from "./units.js";

/** The limits of a partition. Its leader's settings decide them, and each sender learns them when it joins. */
export interface Limits {
  arguments: number;
  returns: number;
  valueSize: number;
  queuedTasks: number;
}

export const DEFAULT_LIMITS: Limits = {
  arguments: 100_000,
  returns: 10_000,
  valueSize: 1536 * MIB,
  queuedTasks: 2_000_000,
};

export const LIMIT_SETTINGS: Record<keyof Limits, string> = {
  arguments: "HEDDLE_MAX_ARGUMENTS",
  returns: "HEDDLE_MAX_RETURNS",
  valueSize: "HEDDLE_MAX_VALUE_SIZE",
  queuedTasks: "HEDDLE_MAX_QUEUED_TASKS",
};

/** Values up to this size travel in messages and live in Redis. */
export const INLINE_LIMIT = 100 * KIB;
/** When Redis is short of memory, values and arguments above this go to S3. */
export const SPILL_LIMIT = 512;
/** A sender closes a batch at this weight. One message may be heavier. */
export const BATCH_BYTES = MIB;
/** A replica refuses an envelope above this size. */
export const MAX_ENVELOPE_BYTES = 64 * MIB;
/** The most calls or ids that a sender puts in one message. */
export const MESSAGE_ITEMS = 1000;

const REMEDIES: Record<keyof Limits, string> = {
  arguments: "Combine them in steps",
  returns: "Return fewer values",
  valueSize: "Split it",
  queuedTasks: "Submit them with map()",
};

/** The sentence that refuses `amount`, or undefined if it is within the limit. */
export function pastLimit(limits: Limits, name: keyof Limits, amount: number, subject: string): string | undefined {
  if (amount <= limits[name]) return undefined;
  const format = (count: number): string => (name === "valueSize" ? formatSize(count) : count.toLocaleString("en-US"));
  const noun = { arguments: " arguments or refs", returns: " returns", valueSize: "", queuedTasks: " queued tasks" };
  return (
    `${subject} has ${format(amount)}${noun[name]}, and the limit is ${format(limits[name])}. ` +
    `${REMEDIES[name]}, or raise ${LIMIT_SETTINGS[name]} where the scheduler runs.`
  );
}
