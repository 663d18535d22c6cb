// From a call to what it is known by.
import { builtInOf } from "../../protocol/built-in.js";
import { BUILT_IN_TASKS, OTHER_TASKS, type Reach } from "../../protocol/cache.js";
import { isInPlace, unpackInPlace } from "../../protocol/values/files.js";
import { digest, hashContent } from "../../protocol/values/hash.js";
import { idsOf } from "../../state/lists.js";
import { canonical, isSettled, namedBy } from "../../state/objects.js";
import type { ObjectRecord, Spec, Task } from "../../state/records.js";
import type { CacheTables, Identity } from "./state.js";

const MOST_PARTS = 9;
const DEEPEST = 200;

/** What stands between a call and its identity. */
export class Obstacles {
  /** Only a node can read these. */
  readonly undigested = new Set<ObjectRecord>();
  unsettled: ObjectRecord | undefined;
  /** It can have none. This completes "… is not cached:". */
  refusal: string | undefined;
}

export function reachOf({ code }: CacheTables, { task }: Spec): Reach | undefined {
  const { reaches } = code.get(task.code) ?? {};
  const find = (wanted: string): Reach | undefined => reaches?.find(([name]) => name === wanted)?.[1];
  return builtInOf(task.name) ? find(BUILT_IN_TASKS) : (find(task.name) ?? find(OTHER_TASKS));
}

class Hasher {
  private readonly known = new Map<ObjectRecord, string>();
  private depth = 0;

  constructor(
    private readonly tables: CacheTables,
    private readonly obstacles: Obstacles,
  ) {}

  /** Of a value with its own hash, and these refs in it. */
  withRefs(own: string, refs: readonly ObjectRecord[]): string {
    return refs.length === 0 ? own : digest(`${own} ${refs.map((each) => this.hash(each))}`);
  }

  /** It means nothing if there are obstacles. */
  hash(named: ObjectRecord): string {
    const object = canonical(named);
    if (this.known.has(object) || this.obstacles.refusal) return this.known.get(object) ?? "";
    if (this.depth === DEEPEST) this.obstacles.refusal = "its arguments have refs that lead in a circle, or too deep";
    this.depth++;
    const hash = this.withRefs(this.ownHash(object), object.state.kind === "packed" ? [] : namedBy(object.state));
    this.depth--;
    this.known.set(object, hash);
    return hash;
  }

  private ownHash(object: ObjectRecord): string {
    const { tables, obstacles } = this;
    const { state } = object;
    if (tables.handles.has(object.id)) obstacles.refusal = "it is given an actor, a group or a stream";
    else if (!isSettled(object)) obstacles.unsettled ??= object;
    else if (state.kind === "failed") obstacles.refusal = "it is given a ref that has failed";
    else if (state.kind === "list") return "list";
    else if (object.digest) return object.digest;
    else if (state.kind === "inline" && !isInPlace(state.bytes))
      return (tables.objects.edit(object).digest = hashContent({ bytes: state.bytes, refs: idsOf(state.contains) }));
    else {
      const known = state.kind === "inline" && unpackInPlace(state.bytes)[1].digest;
      if (known) return known;
      obstacles.undigested.add(object);
    }
    return "";
  }
}

export function identify(tables: CacheTables, task: Task, code: string, obstacles: Obstacles): Identity {
  const { args, inputs, refs } = task;
  const { name, cache, returns, targeting } = task.spec.task;
  const hasher = new Hasher(tables, obstacles);
  const parts = inputs.map((input) => hasher.hash(input));
  // Large arguments are the last input.
  parts.unshift(
    args ? hasher.withRefs(hashContent({ bytes: args, refs: idsOf(refs) }), refs) : (parts.pop() as string),
  );
  return {
    name,
    code,
    terms: JSON.stringify([cache?.version, returns, targeting?.names]),
    files: tables.filesOfTask.get(task) ?? null,
    inputs: parts.length === 1 ? (parts[0] as string) : digest(parts.join()),
    parts: parts.slice(0, MOST_PARTS),
  };
}

export function keyOf({ name, code, terms, files, inputs }: Identity): string {
  return digest(`${code} ${files} ${inputs} ${terms} ${name}`);
}
