// The package's entry. It loads the SDK alone: clusters, brokers and S3 are loaded on connecting.
import { closeConnection, openConnection, runMain } from "./client/driver/connection.js";
import type { ConnectOptions, OpenLink } from "./client/driver/connection.js";
import { deferToOriginal } from "./client/single-copy.js";

export type {
  ActorClass,
  ActorHandle,
  ActorOptions,
  Method,
  MethodOptions,
  PoolOptions,
  StreamMethod,
} from "./client/actors/actor-types.js";
export { actor, getActor, kill } from "./client/actors/actors.js";
export { codec } from "./client/objects/codec.js";
export type { Codec } from "./protocol/values/cloning/codecs.js";
export type { ConnectOptions } from "./client/driver/connection.js";
export { context } from "./client/context.js";
export type { TaskContext } from "./client/context.js";
export type { EnvValue, RuntimeEnv } from "./client/code/runtime-env.js";
export { drop, keep, lookup, unschedule } from "./client/submissions.js";
export type { ScheduleOptions, SubmitOptions } from "./client/submissions.js";
export { history, subscribe } from "./client/events.js";
export type { HeddleEvent, MissedEvents, SubscribeOptions } from "./client/events.js";
export { batch } from "./client/tasks/batch.js";
export type { BatchOptions } from "./client/tasks/batch.js";
export type { DebounceOptions } from "./protocol/call-terms.js";
export type { InputOption, StandardSchema } from "./client/tasks/input.js";
export { RetryAfter } from "./client/tasks/retry-after.js";
export { follow } from "./client/follow.js";
export type { Emitted, FollowOptions } from "./client/follow.js";
export { use } from "./client/middleware.js";
export type { CallInfo, Middleware, RunInfo } from "./client/middleware.js";
export { external } from "./client/tasks/external.js";
export type { ExternalOptions } from "./client/tasks/external.js";
export { concat, directory, entries, file, folder, pick, save, split } from "./client/files/files.js";
export type { Entry, FileInput, SplitOptions } from "./client/files/files.js";
export { files } from "./client/files/glob.js";
export type { FileRef } from "./client/files/glob.js";
export { program } from "./client/files/program.js";
export type { Program, ProgramRun } from "./client/files/program.js";
export type { LocalFile, LocalFolder } from "./protocol/values/files.js";
export type { Usage } from "./protocol/usage.js";
export { getGroup, group } from "./client/groups.js";
export type { Bundle, Group, GroupOptions } from "./client/groups.js";
export { kv } from "./client/kv.js";
export type { Kv } from "./client/kv.js";
export type { MapOptions } from "./client/tasks/map.js";
export { all, cancel, get, inspect, put, release, status, wait } from "./client/objects/objects.js";
export type { GetOptions, Inspection, WaitOptions } from "./client/objects/objects.js";
export type { Topic } from "./protocol/events.js";
export type { Resources, TaskOptions } from "./protocol/options.js";
export type { GangOptions } from "./client/driver/profile.js";
export { Ref } from "./client/objects/ref.js";
export type { Stream } from "./client/streams.js";
export { getSweep, sweep, sweepPolicy } from "./client/sweeps.js";
export type { Sweep } from "./client/sweeps.js";
export { INCOMPLETE } from "./protocol/sweeps.js";
export type { SweepOptions, SweepPolicy, SweepStatus } from "./protocol/sweeps.js";
export { listTargets, pauseTarget, removeTarget, resumeTarget, setTargets, target } from "./client/targets.js";
export type { ListChanges, OrphanStatus, TargetOptions, TargetStatus } from "./protocol/targets.js";
export { schedule, task } from "./client/tasks/task.js";
export type { StreamOptions, StreamTask, Task } from "./client/tasks/task-types.js";
export type { Cloned, Codecs, Result } from "./client/types.js";
export { send } from "./client/workflows/send.js";
export type { SendOptions } from "./client/workflows/send.js";
export { receive, sleep, step } from "./client/workflows/steps.js";
export type { ReceiveOptions, StepContext, StepOptions } from "./client/workflows/steps.js";
export { workflow } from "./client/workflows/workflow.js";
export type { Workflow, WorkflowOptions } from "./client/workflows/workflow.js";
export { variable } from "./client/variable.js";
export type { Variable } from "./client/variable.js";
export {
  ActorDiedError,
  CancelledError,
  ConnectionError,
  CrashError,
  HeddleError,
  ObjectLostError,
  RejectedError,
  ReleasedError,
  TaskError,
  TimeoutError,
  UsageError,
} from "./protocol/errors.js";
export type { ErrorCode } from "./protocol/errors.js";
export type { ActorStatus, GroupStatus, JobStatus, NodeStatus, QueueStatus, Status } from "./protocol/status.js";
export type { Duration, Size } from "./protocol/units.js";

if (typeof module === "object") deferToOriginal(module, import.meta.url);

const openLink: OpenLink = async (options) => (await import("./cluster/open-link.js")).openLink(options);

/** Connects a long-lived program, or starts an embedded cluster for it. It sets no signal handlers. */
export async function connect(options: ConnectOptions = {}): Promise<void> {
  await openConnection(options, openLink);
}

/** Cancels the job's unfinished tasks, frees its objects and disconnects. */
export function disconnect(): Promise<void> {
  return closeConnection();
}

/**
 * Connects, runs `fn`, waits for its tasks and disconnects. It does nothing in an executor. The process exits with 1
 * if `fn` throws or a failure went unobserved. Ctrl-C cancels the job and exits with 130.
 */
export function main(fn: () => unknown, options: ConnectOptions = {}): Promise<void> {
  return runMain(fn, options, openLink);
}
