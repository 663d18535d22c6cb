// What calling a task and calling an actor's method have in common.
import { UsageError } from "../../protocol/errors.js";
import { outputId } from "../../protocol/ids.js";
import { callKey, keyedCallId } from "../../protocol/keys.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { CallOptions } from "../../protocol/call-terms.js";
import { show } from "../../protocol/units.js";
import { aroundCall } from "../middleware.js";
import { type MapOptions, mapOver } from "./map.js";
import { all } from "../objects/objects.js";
import type { Ref } from "../objects/ref.js";
import type { Scope } from "../objects/scope.js";
import { Stream } from "../streams.js";
import { encodeArguments, enforce, sendCall } from "../objects/writing.js";
import { runningWorkflow } from "../context.js";

export function startCall(
  scope: Scope,
  spec: TaskSpec,
  args: unknown[],
  { delay, key: keyName, ttl, terms: own }: CallOptions = {},
): Ref | Ref[] | Stream<unknown> {
  const { name, returns, window } = spec;
  enforce(scope, "returns", returns, () => `Task ${show(name)}`);
  const { runtime } = scope;
  const workflow = runningWorkflow.getStore();
  if (workflow && window)
    throw new UsageError(`${show(name)} is a stream, which a workflow can read only inside a step().`);
  const encoded = encodeArguments(scope, name, args);
  const journal = workflow?.recall(name);
  if (journal && "ids" in journal) {
    const refs = journal.ids.map((id) => scope.adopt(id, "argument"));
    return returns === 1 ? (refs[0] as Ref) : refs;
  }
  const key = keyName === undefined ? undefined : { ...callKey(keyName, encoded), ttl };
  const id = key ? keyedCallId(runtime, spec, key) : runtime.mint();
  aroundCall(name, args, own, (terms) =>
    sendCall(scope, id, encoded, (call) => {
      if (delay) call.delay = delay;
      if (key) call.key = key;
      if (terms) call.terms = terms;
      if (journal) journal.record(spec, call);
      else runtime.send({ type: "submit", spec, calls: [call] });
    }),
  );
  scope.refHashes?.noteCall(id, spec, encoded);
  if (window) return new Stream(scope.adopt(id, "made"));
  if (returns === 1) return scope.adopt(id, "made");
  return Array.from({ length: returns }, (_, index) => scope.adopt(outputId(id, index), "made"));
}

export function mapCalls(
  { name, window }: Pick<TaskSpec, "name" | "window">,
  remote: (item: unknown) => ReturnType<typeof startCall>,
  items: Iterable<unknown> | AsyncIterable<unknown>,
  options: MapOptions,
): AsyncGenerator<unknown, void> {
  if (window) throw new UsageError(`${show(name)} is a stream, so it has no map(): call its remote() for each item.`);
  const submit = (item: unknown): Ref => {
    const refs = remote(item) as Ref | Ref[];
    if (!Array.isArray(refs)) return refs;
    const tuple = all(refs);
    for (const ref of refs) ref[Symbol.dispose]();
    return tuple;
  };
  return mapOver(items, submit, options);
}
