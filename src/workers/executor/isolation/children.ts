// The processes that attempts start.
import children from "node:child_process";
import type { ChildProcess, SpawnOptions } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { constants, uptime } from "node:os";
import { runningTask } from "../../../client/context.js";
import { statOf } from "../../proc.js";
import type { NodeChannel } from "../channel.js";
import type { Activity, Owner } from "./activity.js";

/** The unit of a start time in /proc. */
const TICKS_PER_SECOND = 100;

/** The process groups that detached children lead. The node kills them with this executor, while they are listed here. */
const groups = new Map<number, Activity>();

function spawner(): Activity | undefined {
  const activity = (runningTask.getStore() as Partial<Owner> | undefined)?.activity;
  if (activity) activity.spawnedAt ??= uptime();
  return activity;
}

function exists(group: number): boolean {
  try {
    return process.kill(-group, 0);
  } catch {
    return false;
  }
}

function tell(channel: NodeChannel): void {
  channel.report({ type: "groups", groups: [...groups.keys()] });
}

/**
 * It wraps the undocumented `spawn` of `ChildProcess`. Node's diagnostics channel tells of a child before it has a pid,
 * and not whether it is detached.
 */
export function trackChildren(channel: NodeChannel): void {
  const prototype = children.ChildProcess.prototype as ChildProcess & { spawn(options: SpawnOptions): unknown };
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    const activity = spawner();
    const result = spawn.call(this, options);
    const { pid } = this;
    if (!activity || pid === undefined) return result;
    activity.children.add(this);
    if (options.detached) tell((groups.set(pid, activity), channel));
    this.once("exit", (code, signal) => {
      activity.wasSignalled ||= signal === "SIGTERM" || code === 128 + constants.signals.SIGTERM;
      activity.children.delete(this);
      // Once a group is empty, its number may become another's.
      if (groups.has(pid) && !exists(pid) && groups.delete(pid)) tell(channel);
    });
    return result;
  };
  for (const name of ["spawnSync", "execSync", "execFileSync"] as const) {
    const original = children[name];
    const apply = (_: unknown, self: unknown, args: unknown[]): unknown => (
      spawner(),
      Reflect.apply(original, self, args)
    );
    Reflect.set(children, name, new Proxy(original, { apply }));
  }
  syncBuiltinESMExports();
}

/** What a successful attempt has detached is meant to go on. */
export function releaseGroups(activity: Activity, channel: NodeChannel): void {
  const own = [...groups].filter(([, owner]) => owner === activity);
  for (const [group] of own) groups.delete(group);
  if (own.length > 0) tell(channel);
}

/** Whether a process that it has started lives on without its parent, as after `sh -c "work &"`. */
export function hasOrphans(activity: Activity): boolean {
  const { spawnedAt } = activity;
  if (spawnedAt === undefined) return false;
  if ([...groups].some(([group, owner]) => owner === activity && exists(group))) return true;
  if (!existsSync("/proc/self/stat")) return false;
  const members = readdirSync("/proc").flatMap((pid) => {
    const [state, parent, group, ...rest] = Number(pid) > 0 ? statOf(pid) : [];
    const startedAt = Number(rest[16]) / TICKS_PER_SECOND;
    return Number(group) === process.pid && state !== "Z" ? [{ pid, parent, startedAt }] : [];
  });
  const isOrphan = ({ parent }: (typeof members)[number]): boolean => !members.some(({ pid }) => pid === parent);
  return members.some(
    (each) => Number(each.pid) !== process.pid && isOrphan(each) && each.startedAt >= spawnedAt - 0.01,
  );
}
