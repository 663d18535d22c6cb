// The package's entry. It loads the SDK alone: clusters, brokers and S3 are loaded on connecting.
import { closeConnection, openConnection, runMain } from "./client/connection.js";
import type { ConnectOptions, OpenLink } from "./client/connection.js";
import { deferToOriginal } from "./client/single-copy.js";

export type {
  ActorClass,
  ActorHandle,
  ActorOptions,
  Method,
  MethodOptions,
  PoolOptions,
  StreamMethod,
} from "./client/actor-types.js";
export { actor, getActor, kill } from "./client/actors.js";
export type { ConnectOptions } from "./client/connection.js";
export { context } from "./client/context.js";
export type { TaskContext } from "./client/context.js";
export type { EnvValue, RuntimeEnv } from "./client/environment/options.js";
export { drop, keep, lookup, unschedule } from "./client/durable.js";
export type { ScheduleOptions, SubmitOptions } from "./client/durable.js";
export { history, subscribe } from "./client/events.js";
export type { HeddleEvent, MissedEvents, SubscribeOptions } from "./client/events.js";
export { external } from "./client/external.js";
export type { ExternalOptions } from "./client/external.js";
export { concat, directory, entries, file, folder, pick, save } from "./client/files/files.js";
export type { Entry, FileInput } from "./client/files/files.js";
export { program } from "./client/files/program.js";
export type { Program, ProgramRun } from "./client/files/program.js";
export type { LocalFile, LocalFolder } from "./protocol/files.js";
export type { Usage } from "./protocol/usage.js";
export { getGroup, group } from "./client/groups.js";
export type { Bundle, Group, GroupOptions } from "./client/groups.js";
export { kv } from "./client/kv.js";
export type { Kv } from "./client/kv.js";
export type { MapOptions } from "./client/map.js";
export { all, cancel, get, inspect, put, release, status, wait } from "./client/objects.js";
export type { GetOptions, Inspection, WaitOptions } from "./client/objects.js";
export type { Topic } from "./protocol/events.js";
export type { Resources, TaskOptions } from "./protocol/options.js";
export type { GangOptions } from "./client/profile.js";
export { Ref } from "./client/ref.js";
export type { Stream } from "./client/streams.js";
export { getSweep, sweep, sweepPolicy } from "./client/sweeps.js";
export type { Sweep } from "./client/sweeps.js";
export { INCOMPLETE } from "./protocol/sweeps.js";
export type { SweepOptions, SweepPolicy, SweepStatus } from "./protocol/sweeps.js";
export { listTargets, removeTarget, setTargets, target } from "./client/targets.js";
export type { ListChanges, OrphanStatus, TargetOptions, TargetStatus } from "./protocol/targets.js";
export { schedule, task } from "./client/task.js";
export type { StreamOptions, StreamTask, Task } from "./client/task-types.js";
export type { Cloned, Result } from "./client/types.js";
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

const openLink: OpenLink = async (options) => (await import("./cluster/link.js")).openLink(options);

/** Connects a long-lived program, or starts an embedded cluster for it. It sets no signal handlers. */
export async function connect(options: ConnectOptions = {}): Promise<void> {
  await openConnection(options, "connect()", openLink);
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
