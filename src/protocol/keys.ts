// What a keyed call says of itself, so that the core can tell it from another call under the same key.
import { digestText, hashData, hashValue } from "./values/hash.js";
import { type JobId, keyPrefix, type Millis, type ObjectId, type TaskId } from "./ids.js";
import type { EncodedArguments } from "./values/values.js";

export const LONGEST_CALL_KEY = 4096;

export interface CallKey {
  name: string;
  /** Of the arguments, in which each ref counts as its place in `refs`. */
  hash: string;
  /** Only the core knows whether two refs have the same value. */
  refs: ObjectId[];
  ttl?: Millis | undefined;
}

export function callKey(name: string, args: EncodedArguments): CallKey {
  const refs = [...args.inputs];
  const hash = hashValue(args, (id) => String(refs.push(id)));
  return { name, hash, refs };
}

/**
 * The same call has the same id wherever it is made, and so the same refs. Another call under that key has another id,
 * which the core can refuse without touching the first. So has a call in a retry, since a failed object stays failed.
 */
export function keyedCallId(
  { job, keyScope = "" }: { job: JobId; keyScope?: string | undefined },
  { name, returns }: { name: string; returns: number },
  key: CallKey,
): TaskId {
  return (keyPrefix(job) + hashData([keyScope, name, returns, key.name, key.hash, key.refs])) as TaskId;
}

/** What a key is stored as. In a standing job it has an `owner`. */
export function keyDigest(owner: TaskId | null, name: string): string {
  return digestText(`${owner ?? ""} ${name}`);
}
