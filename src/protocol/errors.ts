/** The base of every error that heddle raises. `code` is stable; the message is for people. */
export abstract class HeddleError extends Error {
  /** Which kind it is. Each class has one. */
  abstract readonly code: ErrorCode;
}

/** A task threw. `cause` is what it threw, with its name, properties and stack. */
export class TaskError extends HeddleError {
  readonly code = "TASK_FAILED";
}

/** A task's process or node died in each of its attempts. */
export class CrashError extends HeddleError {
  readonly code = "CRASHED";
}

/** The task, one of its ancestors or its job was cancelled. */
export class CancelledError extends HeddleError {
  readonly code = "CANCELLED";
}

/** An attempt, or a `get`, took longer than its `timeout`. */
export class TimeoutError extends HeddleError {
  readonly code = "TIMEOUT";
}

/** An object's bytes are gone or damaged. */
export class ObjectLostError extends HeddleError {
  readonly code = "OBJECT_LOST";
}

/** The actor has died, or died while this call was running. The message gives the cause. */
export class ActorDiedError extends HeddleError {
  readonly code = "ACTOR_DIED";
}

/** Work or a value was refused: it is malformed, past a limit, or names something unknown. */
export class RejectedError extends HeddleError {
  readonly code = "REJECTED";
}

/** A ref was used after it had been let go. */
export class ReleasedError extends HeddleError {
  readonly code = "RELEASED";
}

/** A service cannot be reached, or the cluster no longer knows this process. */
export class ConnectionError extends HeddleError {
  readonly code = "CONNECTION";
}

/** A call, an option, a flag or a setting is wrong. */
export class UsageError extends HeddleError {
  readonly code = "USAGE";
}

export const ERROR_NAMES = {
  TASK_FAILED: "TaskError",
  CRASHED: "CrashError",
  CANCELLED: "CancelledError",
  TIMEOUT: "TimeoutError",
  OBJECT_LOST: "ObjectLostError",
  ACTOR_DIED: "ActorDiedError",
  REJECTED: "RejectedError",
  RELEASED: "ReleasedError",
  CONNECTION: "ConnectionError",
  USAGE: "UsageError",
} as const;

/** The `code` of a `HeddleError`. */
export type ErrorCode = keyof typeof ERROR_NAMES;

export const ERROR_CLASSES: Record<ErrorCode, new (message: string, options?: ErrorOptions) => HeddleError> = {
  TASK_FAILED: TaskError,
  CRASHED: CrashError,
  CANCELLED: CancelledError,
  TIMEOUT: TimeoutError,
  OBJECT_LOST: ObjectLostError,
  ACTOR_DIED: ActorDiedError,
  REJECTED: RejectedError,
  RELEASED: ReleasedError,
  CONNECTION: ConnectionError,
  USAGE: UsageError,
};

// Names are spelled out because `retryOn` matches them and a user's minifier renames classes.
for (const [code, name] of Object.entries(ERROR_NAMES)) {
  const { prototype } = ERROR_CLASSES[code as ErrorCode];
  Object.defineProperty(prototype, "name", { value: name, writable: true, configurable: true });
}

/** An error as it travels and is stored. The core opens `cause` only to show its stack. */
export interface ErrorRecord {
  code: ErrorCode;
  message: string;
  cause?: Uint8Array | undefined;
}

export const ROLLED_BACK: ErrorRecord = {
  code: "CONNECTION",
  message:
    "The store was rolled back: Redis has lost work that it had acknowledged. " +
    "Run the work again, and see that Redis has appendonly yes and appendfsync always.",
};

export function messageOf(thrown: unknown): string {
  if (thrown instanceof AggregateError && !thrown.message) return messageOf(thrown.errors[0]);
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The `code` of a system or library error, if it has one. */
export function codeOf(thrown: unknown): unknown {
  return (thrown as { code?: unknown } | null | undefined)?.code;
}

/** Looking at a thrown value runs its getters, its `toString` and its proxy's traps, any of which may throw. */
export function safely<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
