// Declaring actors' classes, and starting, finding and killing actors.
import { types } from "node:util";
import { checkKeys, expect } from "../../protocol/checks.js";
import { parseKey } from "../../protocol/submissions.js";
import { UsageError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { ActorTerms } from "../../protocol/messages.js";
import { parseTaskOptions } from "../../protocol/options.js";
import { MAX_POOL_SIZE } from "../../protocol/requests.js";
import { parseCount, show } from "../../protocol/units.js";
import { type ActorFacts, makeActorHandle } from "./actor-handles.js";
import type { ActorClass, ActorHandle, ActorOptions, PoolOptions } from "./actor-types.js";
import { currentScope } from "../context.js";
import { parseIdentity, parsePlace } from "../groups.js";
import type { TaskConfig } from "../runtime.js";
import { declaredTasks } from "../tasks/declared.js";
import { partsOf } from "../objects/handles.js";
import type { Constructor } from "../types.js";
import { encodeArguments, sendCall } from "../objects/writing.js";

/** The executor calls these, and handles do not have them. */
const HOOKS = ["constructor", "init", "snapshot", "restore"];
const SHARED_OPTIONS = [
  ...["cpu", "memory", "resources", "labels", "priority", "group"],
  ...["name", "detached", "concurrency", "snapshotEvery"],
];
/** How often in a row a pool's member may die before it is ready. */
const POOL_RETRIES = 3;
const RESTART_BACKOFF = { initial: 50, max: 2000 };

function readClass(className: string, Class: Constructor): ActorFacts & { hasSnapshots: boolean } {
  const found = new Map<string, unknown>();
  for (let each = Class.prototype as object | null; each && each !== Object.prototype;) {
    for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(each)))
      if (!found.has(key)) found.set(key, value);
    each = Object.getPrototypeOf(each) as object | null;
  }
  const has = (key: string): boolean => typeof found.get(key) === "function";
  if (has("snapshot") !== has("restore"))
    throw new UsageError(
      `Actor ${show(className)} has only one of snapshot() and restore(): give it both, or rename it.`,
    );
  const methods = [...found.keys()].filter((key) => has(key) && !HOOKS.includes(key));
  const streams = methods.filter((key) => types.isGeneratorFunction(found.get(key)));
  return { className, methods, streams, hasSnapshots: has("snapshot") };
}

class ActorClassHandle {
  readonly name: string;
  readonly #class: ReturnType<typeof readClass>;
  readonly #module: string | undefined;
  readonly #options: ActorOptions;

  constructor(declared: ReturnType<typeof readClass>, module: string | undefined, options: ActorOptions) {
    this.name = declared.className;
    this.#class = declared;
    this.#module = module;
    this.#options = options;
    checkKeys(options, [...SHARED_OPTIONS, "restarts"], `actor ${show(this.name)}`);
    this.#specFor(options, false);
  }

  static factsOf(Class: unknown, what: string): ActorFacts {
    const handle = expect<ActorClassHandle>(Class, Class instanceof ActorClassHandle, what, "what actor() gave");
    const { className, methods, streams } = handle.#class;
    return { className, methods, streams };
  }

  options(changes: ActorOptions): ActorClassHandle {
    checkKeys(changes, [...SHARED_OPTIONS, "restarts"], `actor ${show(this.name)}`);
    return new ActorClassHandle(this.#class, this.#module, { ...this.#options, ...changes });
  }

  create(...args: unknown[]): object {
    return this.#start("create()", this.#options, { reuse: false, size: null }, args);
  }

  getOrCreate(...args: unknown[]): object {
    if (this.#options.name === undefined)
      throw new UsageError(`getOrCreate() of actor ${show(this.name)} needs a name: call options({ name }) first.`);
    return this.#start("getOrCreate()", this.#options, { reuse: true, size: null }, args);
  }

  pool(options: PoolOptions, ...args: unknown[]): object {
    checkKeys(options, [...SHARED_OPTIONS, "size"], `a pool of ${show(this.name)}`);
    const size = parseCount(options.size, this.#of("size"), 1);
    expect(size, size <= MAX_POOL_SIZE, this.#of("size"), `at most ${MAX_POOL_SIZE}`);
    return this.#start("pool()", { ...this.#options, ...options }, { reuse: false, size }, args);
  }

  readonly #of = (option: string): string =>
    `The option ${show(option === "retries" ? "restarts" : option)} of actor ${show(this.name)}`;

  #specFor(options: ActorOptions, isPool: boolean): TaskConfig["spec"] {
    const of = this.#of;
    const { cpu = 0, memory, resources, labels, priority, concurrency, restarts = 0, snapshotEvery = 1 } = options;
    const retries = isPool ? POOL_RETRIES : restarts;
    const asTask = { cpu, memory, resources, labels, priority, concurrency, retries, backoff: RESTART_BACKOFF };
    const spec = parseTaskOptions(this.name, asTask, { of });
    const every = parseCount(snapshotEvery, of("snapshotEvery"), 1);
    const life = { snapshotEvery: this.#class.hasSnapshots && spec.retries > 0 ? every : 0 };
    return { ...spec, life, ...parsePlace(options.group, of("group")) };
  }

  #start(call: string, options: ActorOptions, kind: Pick<ActorTerms, "reuse" | "size">, args: unknown[]): object {
    const scope = currentScope(call);
    const { runtime } = scope;
    const terms = { ...parseIdentity(options, this.#of), ...kind };
    const spec = runtime.bind({ module: this.#module, spec: this.#specFor(options, kind.size !== null) });
    const id = runtime.mint();
    sendCall(scope, id, encodeArguments(scope, this.name, args), (call) =>
      runtime.send({ type: "actor", id, spec, call, terms }),
    );
    return makeActorHandle(scope.adopt(id, "made"), ActorClassHandle.factsOf(this, call));
  }
}

/**
 * Declares a class of actors. Call it at the top level of a module: that module is shipped to the executors. The class
 * may have an async `init`, and a pair of `snapshot` and `restore`.
 */
export function actor<Class extends Constructor>(
  name: string,
  Class: Class,
  options: ActorOptions = {},
): ActorClass<ConstructorParameters<Class>, InstanceType<Class>> {
  const isClass = typeof Class === "function" && typeof Class.prototype === "object";
  const declared = readClass(name, expect(Class, isClass, `The second argument of actor(${show(name)}, …)`, "a class"));
  const module = declaredTasks.add(name, { Class });
  return new ActorClassHandle(declared, module, options) as never;
}

/** The tenant queue's live actor or pool of that name. Throws `RejectedError` if there is none. */
export async function getActor<Instance>(
  Class: ActorClass<never, Instance>,
  name: string,
): Promise<ActorHandle<Instance>> {
  const scope = currentScope("getActor()");
  const facts = ActorClassHandle.factsOf(Class, "The first argument of getActor()");
  const id = await scope.ask({ op: "findActor", name: parseKey(name, "An actor's name"), className: facts.className });
  return makeActorHandle(scope.adopt(id as ObjectId, "found"), facts) as ActorHandle<Instance>;
}

/** Ends an actor or a pool now, with no restart. Its unfinished calls fail. False if it was dead already. */
export async function kill(handle: ActorHandle<unknown>): Promise<boolean> {
  const scope = currentScope("kill()");
  const [kind, ref] = partsOf(handle) ?? [];
  expect(handle, kind === "actor", "What kill() is given", "an actor's handle");
  return (await scope.ask({ op: "kill", id: scope.readRef(ref) as ObjectId })) === true;
}
