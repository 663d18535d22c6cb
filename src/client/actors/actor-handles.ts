// An actor's handle: an object that has a property for each method, and carries their names with it.
import { checkKeys } from "../../protocol/checks.js";
import { RejectedError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { type AnyTaskOptions, parseTaskOptions, TARGETING_OPTIONS, type TaskSpec } from "../../protocol/options.js";
import { clip, show } from "../../protocol/units.js";
import { mapCalls, startCall } from "../tasks/calls.js";
import { currentScope } from "../context.js";
import type { MapOptions } from "../tasks/map.js";
import type { Ref } from "../objects/ref.js";
import { defineHandle, partsOf, HandleBase } from "../objects/handles.js";

export interface ActorFacts {
  className: string;
  methods: string[];
  /** Those of them that are generators. */
  streams: string[];
}

class MethodHandle {
  readonly #spec: TaskSpec | undefined;

  constructor(
    private readonly ref: Ref,
    private readonly facts: ActorFacts,
    private readonly method: string,
    private readonly given: AnyTaskOptions,
  ) {
    if (!facts.methods.includes(method)) return;
    const name = clip(`${facts.className}.${method}`, 255);
    const of = (option: string): string => `The option ${show(option)} of method ${show(name)}`;
    const parsed = parseTaskOptions(
      name,
      { ...given, cpu: 0, retries: 0 },
      { isStream: facts.streams.includes(method), of },
    );
    this.#spec = { ...parsed, code: "", method: { actor: ref.id as ObjectId, name: method } };
  }

  remote(...args: unknown[]): ReturnType<typeof startCall> {
    const scope = currentScope("remote()");
    const spec = this.spec();
    scope.readRef(this.ref);
    return startCall(scope, spec, args);
  }

  options(changes: AnyTaskOptions): MethodHandle {
    checkKeys(changes, ["timeout", "returns", "ahead", ...TARGETING_OPTIONS], `method ${show(this.spec().name)}`);
    return new MethodHandle(this.ref, this.facts, this.method, { ...this.given, ...changes });
  }

  map(items: Iterable<unknown> | AsyncIterable<unknown>, options: MapOptions = {}): AsyncGenerator<unknown, void> {
    return mapCalls(this.spec(), (item) => this.remote(item), items, options);
  }

  private spec(): TaskSpec {
    if (this.#spec) return this.#spec;
    const { className, methods } = this.facts;
    throw new RejectedError(
      `Actor ${show(className)} has no method ${show(this.method)}. It has ${clip(methods.join(", "), 300) || "none"}. ` +
        "A function in a field is not a method.",
    );
  }
}

class ActorHandleBase extends HandleBase {}

/** Any other name is a method too, so that calling it says which there are. V8 cannot write a proxy, only its heir. */
const ANY_METHOD = new Proxy(ActorHandleBase.prototype, {
  get(target, key, handle: object): unknown {
    const [, ref, facts] = partsOf<ActorFacts>(handle) ?? [];
    if (typeof key === "symbol" || !ref || !facts) return Reflect.get(target, key, handle);
    if (!facts.methods.includes(key) && (key in target || key === "then")) return Reflect.get(target, key, handle);
    const value = new MethodHandle(ref, facts, key, {});
    Reflect.defineProperty(handle, key, { value });
    return value;
  },
});

export function makeActorHandle(ref: Ref, facts: ActorFacts): object {
  return Object.setPrototypeOf(new ActorHandleBase(["actor", ref, facts]), ANY_METHOD) as object;
}

defineHandle("actor", makeActorHandle);
