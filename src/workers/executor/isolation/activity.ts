// What each attempt has set going: timers, requests, threads and promises. Node's hooks tell of them as they are made.
import { createHook, executionAsyncResource } from "node:async_hooks";
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest, IncomingMessage } from "node:http";
import { promiseHooks } from "node:v8";
import { runningTask } from "../../../client/context.js";
import type { Millis } from "../../../protocol/ids.js";
import { packageFile } from "../../../support/package.js";

const HEDDLE = packageFile("dist/").href;
const OWNER = Symbol("owner");
const IS_SHARED = Symbol("isShared");
const IS_CONNECTION = Symbol("isConnection");

/** Any other kind of resource calls back again and again, as a socket does. */
const CALLS_ONCE = /^(Timeout|Immediate|TickObject|Microtask)$|^FSREQ|REQ(UEST|WRAP)?$/;
/** These go on by themselves, even if no promise waits for them. */
const STANDS_ALONE = /^(Immediate$|FSREQ)/;
/** Threads and listening servers. */
const WORKS_UNASKED = /^WORKER$|SERVERWRAP$/;
const IN_TIMERS = /node:(internal\/)?(timers|async_hooks)|<anonymous>\)$/;
/** A package's interval that is this long is taken for a connection's heartbeat. */
const KEEP_ALIVE: Millis = 10_000;

interface Resource {
  [OWNER]?: { activity: Activity; counter: "promises" | "requests" | "others" } | undefined;
  [IS_SHARED]?: boolean;
  [IS_CONNECTION]?: boolean;
  hasRef?(): boolean;
  /** Node has no public way to ask whether a timer is over, or repeats. Its `destroy` hook would follow every promise. */
  _destroyed?: boolean;
  _repeat?: number | null;
}

/** What the hooks need of an attempt. */
export interface Owner {
  readonly activity: Activity;
  /** Whether its function has ended. */
  readonly isOver: boolean;
}

export class Activity {
  /** Continuations that have not run. They are counted once the process has something that could wake them. */
  promises = 0;
  /** File operations and immediates, and whatever else has yet to call back. */
  requests = 0;
  others = 0;
  /** Counts its callbacks, which shows whether it is getting anywhere. */
  steps = 0;
  readonly children = new Set<ChildProcess>();
  /** The system's uptime in seconds when it first started a process. */
  spawnedAt: number | undefined;
  /** Whether SIGTERM has ended one of its processes. */
  wasSignalled = false;
  /** Whether it has left something running in an executor of another language, which only a kill ends. */
  lingersElsewhere = false;
  readonly asPromise: Resource[typeof OWNER] = { activity: this, counter: "promises" };
  private readonly timers = new Map<Resource, { stack?: string }>();
  private readonly handles = new Set<Resource>();
  private prunedSize = 0;

  /** Whether something of its own will call back. Packages' timers are left out: pools keep theirs for idle connections. */
  get isBusy(): boolean {
    return (
      this.requests + this.children.size > 0 || this.hasTimer(true) || [...this.handles].some((each) => each.hasRef?.())
    );
  }

  hasTimer(mayRepeat: boolean): boolean {
    for (const [timer, origin] of this.timers) {
      if (timer._destroyed || (timer._repeat && !mayRepeat)) continue;
      const caller = origin.stack?.split("\n").find((line, index) => index > 0 && !IN_TIMERS.test(line)) ?? "";
      const isPackages = caller.includes("/node_modules/");
      const isOurs = caller.includes("node:") || caller.includes(HEDDLE);
      if (!isOurs && (!isPackages || (timer._repeat && timer._repeat < KEEP_ALIVE && timer.hasRef?.()))) return true;
    }
    return false;
  }

  add(type: string, resource: Resource, hook: () => void): void {
    if (type === "Timeout") return this.addTimer(resource, hook);
    if (WORKS_UNASKED.test(type)) return void this.handles.add(resource);
    if (resource.hasRef && type !== "Immediate") return;
    const counter = STANDS_ALONE.test(type) ? "requests" : "others";
    this[counter]++;
    resource[OWNER] = { activity: this, counter };
  }

  private addTimer(timer: Resource, hook: () => void): void {
    const origin = {};
    // It is made into text only if somebody asks.
    Error.captureStackTrace(origin, hook);
    this.timers.set(timer, origin);
    if (this.timers.size < 2 * this.prunedSize + 64) return;
    for (const each of this.timers.keys()) if (each._destroyed) this.timers.delete(each);
    this.prunedSize = this.timers.size;
  }
}

/** Whether the code of a running attempt has had a part in this turn of the event loop. */
let hasLiveRun = true;
let isCountingPromises = false;
let ownHandles = 0;
const requests = new WeakMap<ClientRequest, Resource>();

function ownerOf(): Owner | undefined {
  const store = runningTask.getStore();
  return store && "activity" in store ? (store as unknown as Owner) : undefined;
}

/**
 * In the context of an attempt that is over: whether this is a connection or a queue at work for others, and not what
 * that attempt has left behind. The first is called by a long-lived resource, or woken by a running attempt.
 */
export function isSharedCallback(): boolean {
  const resource = executionAsyncResource() as Resource;
  return resource[IS_SHARED] === true || !!resource._repeat || (hasLiveRun && resource instanceof Promise);
}

export function isConnectionCallback(): boolean {
  return (executionAsyncResource() as Resource)[IS_CONNECTION] === true;
}

export function noteLiveRun(): void {
  hasLiveRun = true;
}

/** Whether the process has a socket, a timer or a request that could wake a promise. */
export function canBeWoken(): boolean {
  return process.getActiveResourcesInfo().filter((type) => type !== "CloseReq").length > ownHandles;
}

function settle(resource: Resource): void {
  const owner = resource[OWNER];
  if (!owner) return;
  resource[OWNER] = undefined;
  owner.activity[owner.counter]--;
  owner.activity.steps++;
}

/** Tasks that only compute are spared this. */
function countPromises(): void {
  isCountingPromises = true;
  promiseHooks.createHook({
    init(promise, parent) {
      const owner = ownerOf();
      if (!owner) return;
      const resource = promise as Resource;
      if (!owner.isOver) hasLiveRun = true;
      else if (isSharedCallback()) resource[IS_SHARED] = true;
      if (!parent) return;
      resource[OWNER] = owner.activity.asPromise;
      owner.activity.promises++;
    },
    settled: (promise) => settle(promise as Resource),
  });
}

function init(_id: number, type: string, _trigger: number, resource: Resource): void {
  if (type === "PROMISE") return;
  const owner = ownerOf();
  const isTick = type === "TickObject" || type === "Microtask";
  resource[IS_SHARED] = !CALLS_ONCE.test(type) || (owner?.isOver === true && isSharedCallback());
  if (isTick) return;
  if (type === "TCPWRAP" || type === "TLSWRAP") resource[IS_CONNECTION] = true;
  if (!isCountingPromises && (runningTask.getStore() || resource.hasRef) && type !== "Immediate") countPromises();
  owner?.activity.add(type, resource, init as () => void);
}

function before(): void {
  const resource = executionAsyncResource() as Resource;
  if (resource instanceof Promise) return;
  // What has no mark is older than the hooks: the channel on which the node starts attempts.
  hasLiveRun = resource[IS_SHARED] === undefined || ownerOf()?.isOver === false;
  settle(resource);
}

/** An HTTP request works by itself until it closes, or until its answer turns out to have no reader. */
function onRequestStart(message: unknown): void {
  const { request } = message as { request: ClientRequest };
  const activity = ownerOf()?.activity;
  if (!activity) return;
  const work: Resource = { [OWNER]: { activity, counter: "requests" } };
  activity.requests++;
  request.once("close", () => settle(work));
  requests.set(request, work);
}

function onResponse(message: unknown): void {
  const { request, response } = message as { request: ClientRequest; response: IncomingMessage };
  outsideTasks(() => setImmediate(() => response.readableFlowing === null && settle(requests.get(request) ?? {})));
}

/** Call before any user code is loaded. What `share` runs works for the current task, and is none of its leftovers. */
export function trackActivity(share: <T>(fn: () => Promise<T>) => Promise<T>): void {
  subscribe("http.client.request.start", onRequestStart);
  subscribe("http.client.response.finish", onResponse);
  ownHandles = process.getActiveResourcesInfo().length;
  createHook({ init, before, trackPromises: false } as Parameters<typeof createHook>[0]).enable();
  // An immediate that is cleared never calls back.
  const clear = clearImmediate;
  globalThis.clearImmediate = (immediate) => (clear(immediate), immediate && settle(immediate as Resource));
  // An answer whose body nobody reads keeps promises of its own for good.
  const { fetch } = globalThis;
  globalThis.fetch = (...args) => share(() => fetch(...args));
}

/** What `fn` sets going belongs to no attempt. */
export function outsideTasks<T>(fn: () => T): T {
  return runningTask.run(undefined as never, fn);
}
