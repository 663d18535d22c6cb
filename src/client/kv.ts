// Small values that outlive their job, shared within a tenant queue.
import { checkKeys, expect, parseFlag } from "../protocol/checks.js";
import { LONGEST_KEY, parseKey } from "../protocol/submissions.js";
import { RejectedError } from "../protocol/errors.js";
import { INLINE_LIMIT } from "../protocol/limits.js";
import { formatSize } from "../protocol/units.js";
import { decodeValue } from "../protocol/values/values.js";
import { currentScope } from "./context.js";
import { Ref } from "./objects/ref.js";
import { encode } from "./objects/writing.js";

/** One namespace of `kv`. */
export interface Kv {
  /** The value, or undefined if the key is not set. */
  get<T = unknown>(key: string): Promise<T | undefined>;
  /** Resolves once it is stored. With `ifAbsent` it gives false, and changes nothing, if the key is set. */
  set(key: string, value: unknown, options?: { ifAbsent?: boolean }): Promise<boolean>;
  /** False if the key was not set. */
  delete(key: string): Promise<boolean>;
  /** The keys of this namespace that start with `prefix`, sorted. */
  keys(prefix?: string): Promise<string[]>;
  /** Another set of keys, inside this one. */
  namespace(name: string): Kv;
}

function refuseRefs(value: object): undefined {
  if (!Ref.stateOf(value)) return undefined;
  throw new RejectedError(
    "kv.set() takes no refs or handles, since it could not keep them alive. Use keep(), or a name.",
  );
}

function open(path: string[]): Kv {
  const namespace = path.map((name) => JSON.stringify(name)).join();
  expect(path, namespace.length <= LONGEST_KEY, "The names of a namespace", `up to ${LONGEST_KEY} characters in all`);
  const at = (key: string): { namespace: string; key: string } => ({ namespace, key: parseKey(key, "A key of kv") });
  return {
    async get<T>(key: string) {
      const bytes = (await currentScope("kv.get()").ask({ op: "kvGet", ...at(key) })) as Uint8Array | null;
      return bytes ? (decodeValue({ bytes, refs: [] }, () => undefined) as T) : undefined;
    },
    async set(key, value, options = {}) {
      const scope = currentScope("kv.set()");
      checkKeys(options, ["ifAbsent"], "kv.set()");
      const ifAbsent = parseFlag(options.ifAbsent ?? false, `The option "ifAbsent" of kv.set()`);
      const { bytes } = encode(
        { readRef: refuseRefs, runtime: scope.runtime },
        value,
        () => "The value given to kv.set()",
      );
      if (bytes.length > INLINE_LIMIT) {
        throw new RejectedError(
          `The value given to kv.set() has ${formatSize(bytes.length)}, and the limit is ${formatSize(INLINE_LIMIT)}. ` +
            "Use put() and keep() for a large one.",
        );
      }
      return (await scope.ask({ op: "kvSet", ...at(key), bytes, ifAbsent })) === true;
    },
    async delete(key) {
      return (await currentScope("kv.delete()").ask({ op: "kvDelete", ...at(key) })) === true;
    },
    async keys(prefix = "") {
      if (prefix !== "") parseKey(prefix, "The prefix given to kv.keys()");
      return ((await currentScope("kv.keys()").ask({ op: "kvKeys", namespace, prefix })) as string[]).sort();
    },
    namespace: (name) => open([...path, parseKey(name, "The name of a namespace")]),
  };
}

/** Small values by key. They last until they are deleted, and every job of the tenant queue sees them. */
export const kv: Kv = open([]);
