// What calling a task and calling an actor's method have in common.
import { UsageError } from "../protocol/errors.js";
import { outputId } from "../protocol/ids.js";
import type { ObjectId } from "../protocol/ids.js";
import type { Delay, TaskSpec } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { mapOver } from "./map.js";
import type { MapOptions } from "./map.js";
import { all } from "./objects.js";
import type { Ref } from "./ref.js";
import type { Scope } from "./scope.js";
import { Stream } from "./streams.js";
import { enforce, sendCall } from "./writing.js";

export function startCall(
  scope: Scope,
  spec: TaskSpec,
  id: ObjectId,
  args: unknown[],
  delay?: Delay,
): Ref | Ref[] | Stream<unknown> {
  const { name, returns, window } = spec;
  enforce(scope, "returns", returns, () => `Task ${show(name)}`);
  sendCall(scope, id, name, args, (call) =>
    scope.runtime.send({ type: "submit", spec, calls: [delay ? { ...call, delay } : call] }),
  );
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
