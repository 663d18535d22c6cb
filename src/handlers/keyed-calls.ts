// Keyed calls of drivers and tasks: what identifies one, and how `remote` gets the outputs that its key stands for.
import { keyPrefix, outputIds, type ObjectId, type TaskId } from "../protocol/ids.js";
import { keyDigest, type CallKey } from "../protocol/keys.js";
import type { TaskSpec } from "../protocol/options.js";
import { digest, hashData, hashValue } from "../protocol/values/hash.js";
import { keyId, keyOwnerOf, setKey, type KeyedCall, type ObjectKey } from "../state/keys.js";
import { idsOf } from "../state/lists.js";
import { aliasOf, canonical, errorOf, setObjectState } from "../state/objects.js";
import type { ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { createObject, type Caller } from "./callers.js";
import { excuse } from "./failures.js";
import { replaceState } from "./freeing.js";
import { applyKey, callersOf, compareAttempts } from "./keys.js";
import type { StepOutput } from "./step-output.js";

/** Refs that are nested deeper than this count as their ids, which also ends a cycle. */
const DEEPEST_REF = 4;

/** Hashes the values of refs, each once. Of a blob the core knows only its size and its checksum. */
class ObjectHashes {
  private readonly known = new Map<ObjectRecord, string | null>();

  constructor(private readonly tables: Tables) {}

  /** The id is that of the object at the end of any aliases. The hash is null if it has no value. */
  describe(id: ObjectId, depth = 0): KeyedCall["refs"][number] {
    const named = this.tables.objects.get(id);
    if (!named) return [id, null];
    const object = canonical(named);
    if (!this.known.has(object) && depth <= DEEPEST_REF) this.known.set(object, this.hash(object, depth));
    return [object.id, this.known.get(object) ?? null];
  }

  private hash(object: ObjectRecord, depth: number): string | null {
    const { state } = object;
    const inner = (id: ObjectId): string => {
      const [end, hash] = this.describe(id, depth + 1);
      return hash ?? end;
    };
    if (state.kind === "list") return hashData(["list", idsOf(state.members).map(inner)]);
    if (state.kind === "blob") return hashData(["blob", state.blob.size, state.blob.crc32, state.blob.file ?? null]);
    if (state.kind === "packed") return hashData(["packed", inner(state.pack.id), state.range]);
    if (state.kind !== "inline") return null;
    try {
      return hashValue({ bytes: state.bytes, refs: idsOf(state.contains) }, inner);
    } catch {
      // A newer Node.js may have written it, and equal bytes are an equal value still.
      return digest(state.bytes);
    }
  }
}

export function identify(
  tables: Tables,
  task: string,
  returns: number,
  { hash, refs }: Omit<CallKey, "name">,
): KeyedCall {
  const hashes = new ObjectHashes(tables);
  return { task, returns, hash, refs: refs.map((id) => hashes.describe(id)) };
}

function outputsOf(tables: Tables, id: TaskId, returns: number): ObjectRecord[] {
  return outputIds(id, returns).flatMap((output) => tables.objects.get(output) ?? []);
}

/** The first output of the call that a key stands for. */
function findKey(tables: Tables, { job, task }: Caller, name: string): { digest: string; first?: ObjectRecord } {
  const owner = keyOwnerOf(task);
  const digest = keyDigest(owner, name);
  // Format 1 has a key only as the id of that output.
  const first =
    tables.keys.get(keyId(owner ?? job.id, digest)) ?? tables.objects.get((keyPrefix(job.id) + digest) as TaskId);
  return first ? { digest, first } : { digest };
}

/**
 * Applies the key of a call whose id is new. It gives a sentence about why the call is refused; or null, having made its
 * outputs stand for the earlier call's; or, if it is to run, what to do with its first output.
 */
export function resolveKey(
  tables: Tables,
  caller: Caller,
  { name, returns }: TaskSpec,
  id: TaskId,
  key: CallKey,
): string | null | ((output: ObjectRecord) => void) {
  const call = identify(tables, name, returns, key);
  const callers = callersOf(caller.task);
  const { digest, first } = findKey(tables, caller, key.name);
  const outputs = first ? outputsOf(tables, first.id, returns) : [];
  const earlier = first && {
    use: first.keyed?.key ?? {
      calls: [{ ...call, returns: outputs.length }],
      callers: callers.map(([of]): [string, number] => [of, 1]),
    },
    hasFailed: outputs.some(errorOf),
  };
  // A child that several parents share is run again by the retry of any of them.
  const retry = callers.some(([, number]) => number > 1);
  const verdict = applyKey({ key: key.name, call, callers, retry }, earlier);
  if (typeof verdict === "string") return `The key ${verdict}`;
  const { runs, use } = verdict;
  const stored: ObjectKey = { digest, calls: use.calls, callers: use.callers, ttl: key.ttl };
  if (runs || !first) {
    return (output) => {
      for (const failed of outputs) excuse(tables, failed);
      if (first) setKey(tables, first, null);
      setKey(tables, output, stored);
    };
  }
  if (use !== first.keyed?.key) setKey(tables, first, stored);
  outputIds(id, returns).forEach((output, index) =>
    setObjectState(tables, createObject(tables, caller, output, null), aliasOf(outputs[index] as ObjectRecord)),
  );
  return null;
}

/**
 * For a call whose id is known. If it had failed and a retry has run it again since, its outputs now stand for that run.
 * Those that anything still refers to stay as they are, since a ref never changes under its holder.
 */
export function followRerun(
  tables: Tables,
  caller: Caller,
  { name, returns }: TaskSpec,
  id: TaskId,
  key: CallKey,
  out: StepOutput,
): void {
  const outputs = outputsOf(tables, id, returns);
  const isUnseenFailure = (object: ObjectRecord): boolean =>
    object.state.kind === "failed" && object.pins + object.holders.length + object.watches.length === 0;
  if (outputs[0]?.creator !== id || !outputs.every(isUnseenFailure)) return;
  const { first } = findKey(tables, caller, key.name);
  const use = first?.keyed?.key;
  const ran = use?.calls[0];
  if (!first || !use || first.id === id || ran?.task !== name || ran.returns !== returns || ran.hash !== key.hash)
    return;
  if (compareAttempts(callersOf(caller.task), use) !== 0) return;
  const results = outputsOf(tables, first.id, returns);
  outputs.forEach((output, index) => {
    tables.objects.edit(output).attempt = 0;
    replaceState(tables, output, aliasOf(results[index] as ObjectRecord), out);
  });
}
