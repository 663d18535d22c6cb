declare const brand: unique symbol;
type Id<Name extends string> = string & { readonly [brand]: Name };

/** One life of a driver or a node: `<partition>.<serial>`. A job and a node carry their sender's id. */
export type SenderId = Id<"sender">;
export type JobId = SenderId;
export type NodeId = SenderId;
/** Minted by the caller: `<sender>.<counter>`, or `<job>.k-<hash of the key and the call>`. */
export type ObjectId = Id<"object">;
/** A task has the id of its first output. */
export type TaskId = ObjectId;
export type AttemptId = Id<"attempt">;
export type AllocationId = Id<"allocation">;
export type SpecId = Id<"spec">;
export type FailureId = Id<"failure">;
/** The random name under which a process listens. Unlike its sender id, it has one before its hello. */
export type Address = Id<"address">;

export type Millis = number;

export const DEFAULT_PARTITION = "default";
/** Names of clusters and partitions become parts of ids, Redis keys and blob keys. */
export const NAME_PATTERN = /^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$/;

/** Of the blobs whose keys name none. */
const FIRST_GENERATION = "0";

export function partitionOf(id: string): string {
  return id.split(".", 1)[0] ?? "";
}

export function outputId(task: TaskId, index: number): ObjectId {
  return index === 0 ? task : (`${task}:${index}` as ObjectId);
}

export function isFirstOutput(id: ObjectId): boolean {
  return !id.includes(":");
}

export function outputIds(task: TaskId, returns: number): ObjectId[] {
  return returns === 1 ? [task] : Array.from({ length: returns }, (_, index) => outputId(task, index));
}

export function keyPrefix(job: JobId): string {
  return `${job}.k-`;
}

export function isMintedBy(id: ObjectId, sender: SenderId): boolean {
  return id.startsWith(sender) && id[sender.length] === ".";
}

/**
 * Blob keys end in `<uploader>.<generation>/<name>`, so that a clean-up can tell what dead senders left behind, and
 * what another copy of the store wrote.
 */
export function uploadFolder(uploader: string, generation = FIRST_GENERATION): string {
  return `${uploader}.${generation}/`;
}

function folderOf(blobKey: string): string[] {
  return (blobKey.split("/").at(-2) ?? "").split(".");
}

export function uploaderOf(blobKey: string): SenderId {
  return folderOf(blobKey).slice(0, 2).join(".") as SenderId;
}

export function generationOf(blobKey: string): string {
  return folderOf(blobKey)[2] ?? FIRST_GENERATION;
}
