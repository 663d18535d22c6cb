// Placement groups: resources on one or several nodes, reserved all together.
import { checkKeys, expect, parseFlag } from "../protocol/checks.js";
import { parseKey } from "../protocol/submissions.js";
import { UsageError } from "../protocol/errors.js";
import type { ObjectId } from "../protocol/ids.js";
import type { GroupPlace, Resources, TaskSpec } from "../protocol/options.js";
import { type FoundGroup, MAX_BUNDLES, type Request, STRATEGIES, type Strategy } from "../protocol/requests.js";
import { type Amounts, parseDemand } from "../protocol/resources.js";
import { type Duration, show } from "../protocol/units.js";
import { currentScope, scopeIfAny } from "./context.js";
import { deadline } from "./deadline.js";
import { fetchValues } from "./objects/reading.js";
import type { Ref } from "./objects/ref.js";
import { defineHandle, HandleBase, type Handle, partsOf } from "./objects/handles.js";

/** The options of `group`. */
export interface GroupOptions {
  /** `pack` and `spread` are wishes; the strict ones wait until they can be met. Default `"pack"`. */
  strategy?: Strategy;
  /** By which `getGroup` finds it, within the tenant queue. */
  name?: string;
  /** It stays until it is removed, whatever becomes of this job. It needs a name. */
  detached?: boolean;
  /** Gives the group up and throws `TimeoutError` if it is not placed by then. */
  timeout?: Duration;
  /** Gives the group up and throws its reason when it aborts. */
  signal?: AbortSignal;
}

/** One bundle of a group, for the option `group`. */
export type Bundle = Handle & GroupPlace;

/** Reserved resources. As the option `group` it stands for any of its bundles. */
export interface Group extends Handle, GroupPlace, AsyncDisposable {
  /** As `status` shows it. */
  readonly id: string;
  /** The number of its bundles. */
  readonly size: number;
  /** One of its bundles, counted from 0, for the option `group`. */
  bundle(index: number): Bundle;
  /** Cancels its tasks, kills its actors and gives its resources back. False if it was removed already. */
  remove(): Promise<boolean>;
}

class BundleHandle extends HandleBase {
  constructor(ref: Ref, index: number) {
    super(["bundle", ref, index]);
  }

  /** Its ref is that of its group's handle. */
  override [Symbol.dispose](): void {}
}

class GroupHandle extends HandleBase {
  readonly #ref: Ref;
  readonly #size: number;
  /** Lets go of the hold that its maker has on it. */
  #letGo: (() => void) | undefined;

  constructor(ref: Ref, size: number, letGo?: () => void) {
    super(["group", ref, size]);
    this.#ref = ref;
    this.#size = size;
    this.#letGo = letGo;
  }

  get id(): string {
    return this.#ref.id;
  }

  get size(): number {
    return this.#size;
  }

  bundle(index: number): BundleHandle {
    const isValid = Number.isInteger(index) && index >= 0 && index < this.#size;
    return new BundleHandle(this.#ref, expect(index, isValid, "A bundle's index", `from 0 to ${this.#size - 1}`));
  }

  async remove(): Promise<boolean> {
    const removed = currentScope("remove()").ask({ op: "ungroup", id: this.id as ObjectId });
    this.#letGo?.();
    this.#letGo = undefined;
    return (await removed) === true;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // A job that is over has no group left, and its own error should be the one that shows.
    await this.remove().catch((error: unknown) => {
      if (scopeIfAny()?.isOpen) throw error;
    });
  }
}

defineHandle("group", (ref, size: number) => new GroupHandle(ref, size));
defineHandle("bundle", (ref, index: number) => new BundleHandle(ref, index));

/** What the option `group` says to the core. */
export function parsePlace(place: unknown, what: string): Pick<TaskSpec, "group"> {
  if (place === undefined) return {};
  const [kind, ref, index] = partsOf<number>(place) ?? [];
  expect(place, kind === "group" || kind === "bundle", what, "a group or one of its bundles");
  return { group: { id: ref?.id as ObjectId, bundle: kind === "bundle" ? (index as number) : null } };
}

/** The name of an actor or a group, and whether it is detached. */
export function parseIdentity(
  { name, detached = false }: { name?: string; detached?: boolean },
  of: (option: string) => string,
): { name: string | null; detached: boolean } {
  if (parseFlag(detached, of("detached")) && name === undefined)
    throw new UsageError(`${of("detached")} needs a "name", or nothing could find it again.`);
  return { name: name === undefined ? null : parseKey(name, of("name")), detached };
}

function parseBundles(bundles: readonly Resources[]): Amounts[] {
  const isList = Array.isArray(bundles) && bundles.length > 0 && bundles.length <= MAX_BUNDLES;
  expect(bundles, isList, "The bundles of group()", `an array of 1 to ${MAX_BUNDLES}, such as [{ cpu: 1 }]`);
  return Array.from(bundles, (bundle, index) => {
    checkKeys(bundle, ["cpu", "memory", "resources"], `bundle ${index}`);
    const demand = parseDemand({ cpu: 0, ...bundle }, (option) => `The ${show(option)} of bundle ${index}`);
    return expect<Amounts>(demand.length > 0 ? demand : bundle, demand.length > 0, `Bundle ${index}`, "some resource");
  });
}

/**
 * Reserves all the bundles or none, and resolves once they are placed. The group lasts until it is removed, or until
 * the job or task that made it has ended and no handle is left.
 */
export async function group(bundles: readonly Resources[], options: GroupOptions = {}): Promise<Group> {
  const scope = currentScope("group()");
  checkKeys(options, ["strategy", "name", "detached", "timeout", "signal"], "group()");
  const of = (option: string): string => `The option "${option}" of group()`;
  const { strategy = "pack" } = options;
  expect(strategy, STRATEGIES.includes(strategy), of("strategy"), `one of ${STRATEGIES.join(", ")}`);
  const request: Request = { op: "group", bundles: parseBundles(bundles), strategy, ...parseIdentity(options, of) };
  const [signal, done] = deadline(options, "group()", "The group is given up: free some resources, or ask for less.");
  try {
    const ids = [(await scope.ask(request)) as ObjectId];
    const handle = new GroupHandle(scope.adopt(ids[0] as ObjectId, "made"), bundles.length, () => scope.letGo(ids));
    // Whoever reserves resources expects them to stay so, whether or not a variable still names them.
    scope.keep(ids);
    await scope.runtime.waiting(fetchValues(scope, ids, signal)).catch(async (error: unknown) => {
      await handle.remove().catch(() => {});
      throw error;
    });
    return handle as unknown as Group;
  } finally {
    done?.();
  }
}

/** The tenant queue's group of that name, placed or not. Throws `RejectedError` if there is none. */
export async function getGroup(name: string): Promise<Group> {
  const scope = currentScope("getGroup()");
  const { id, size } = (await scope.ask({
    op: "findGroup",
    name: parseKey(name, "The name of a group"),
  })) as FoundGroup;
  return new GroupHandle(scope.adopt(id, "found"), size) as unknown as Group;
}
