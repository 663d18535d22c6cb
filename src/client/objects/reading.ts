// From ids to values: asks the core, fetches blobs and decodes.
import { readFile } from "node:fs/promises";
import pLimit from "p-limit";
import type { BlobContent, Content } from "../../protocol/frames.js";
import type { ObjectId } from "../../protocol/ids.js";
import { reviveError } from "../../protocol/values/thrown.js";
import { decodeValue } from "../../protocol/values/values.js";
import { after } from "../../support/time.js";
import { FileContent, fileIn, receive, unchanged } from "../files/placing.js";
import type { Origin, Scope } from "./scope.js";
import { reviveHandle } from "./handles.js";
import type { Listener } from "./watches.js";
import { enforce } from "./writing.js";

const BLOBS_AT_ONCE = 8;

/** Gives a large value that readers share, making it with `decode` if it has none. */
export type Share = (content: BlobContent, decode: () => Promise<unknown>) => Promise<unknown>;

interface Reading {
  origin: Origin;
  signal?: AbortSignal | undefined;
  share?: Share | undefined;
  /**
   * How files are given: as copies on the disk (the default), as such that may be the cache's own, as `FileContent` that
   * is yet to be placed, or in memory.
   */
  files?: "placed" | "shared" | "unplaced" | "bytes" | undefined;
  /** Leaves each instance as what its codec's `encode` gave. */
  asData?: boolean | undefined;
}

/** Rejects with the first error. The other answers still come, so that those errors count as seen too. */
export function collect(scope: Scope, ids: readonly ObjectId[], signal?: AbortSignal): Promise<Content[]> {
  let listener: Listener | undefined;
  const collected = scope.until<Content[]>((resolve, reject) => {
    const contents = new Array<Content>(ids.length);
    let missing = ids.length;
    if (missing === 0) return resolve(contents);
    listener = {
      wantsValue: true,
      hear(index, delivery) {
        if (missing < 0) return;
        if (delivery.kind === "failed") return ((missing = -1), reject(reviveError(delivery.error)));
        contents[index] = delivery as Content;
        if (--missing === 0) resolve(contents);
      },
    };
    scope.watches.listen(ids, listener);
  }, signal);
  if (!signal) return collected;
  return collected.catch((error: unknown) => {
    if (signal.aborted && listener) scope.watches.forget(ids, listener, true);
    throw error;
  });
}

/** Resolves once `count` of the objects have a value or an error, or after `timeout`. It fetches none. */
export async function untilReady(scope: Scope, ids: ObjectId[], count: number, timeout?: number): Promise<void> {
  const unknown = ids.filter((id) => !scope.isSettled(id));
  let missing = count - (ids.length - unknown.length);
  if (missing <= 0) return;
  let listener: Listener | undefined;
  let cancel: (() => void) | undefined;
  try {
    await scope.until<unknown>((resolve, reject) => {
      listener = { wantsValue: false, hear: () => --missing === 0 && resolve(undefined) };
      scope.watches.listen(unknown, listener);
      if (timeout === undefined) return;
      // Even the shortest wait reports what was ready when it began, unless the scheduler is away.
      const asked = scope.inspect([]).catch(reject);
      cancel = after(timeout, () => {
        cancel = after(1000, () => resolve(undefined));
        void asked.then(resolve);
      });
    });
  } finally {
    cancel?.();
    if (listener) scope.watches.forget(unknown, listener, false);
  }
}

type Gap<Kind extends Content["kind"]> = [content: Extract<Content, { kind: Kind }>, into: unknown[], index: number];

/** The values. It gives a promise only if something has to be fetched, which keeps small tasks quick. */
export function materialize(scope: Scope, contents: Content[], reading: Reading): unknown[] | Promise<unknown[]> {
  const { origin, signal, share, files: manner = "placed", asData } = reading;
  const decoding = { makeHandle: reviveHandle, asData };
  const makeRef = (id: ObjectId): unknown => scope.adopt(id, origin);
  const deferred: Gap<"deferred">[] = [];
  const reads: (() => Promise<unknown>)[] = [];

  function fill(content: Content, into: unknown[], index: number): void {
    const file = fileIn(content);
    if (file && manner === "unplaced") into[index] = file;
    else if (file) reads.push(async () => (into[index] = await readFileValue(file)));
    else if (content.kind === "inline") into[index] = decodeValue(content, makeRef, decoding);
    else if (content.kind === "list") into[index] = fillAll(content.members);
    else if (content.kind === "blob") fillBlob([content, into, index]);
    else deferred.push([content, into, index]);
  }

  function fillBlob(gap: Gap<"blob">): void {
    const [content, into, index] = gap;
    const bytes = scope.runtime.readNow?.(content);
    if (bytes) into[index] = decodeValue({ bytes, refs: content.refs }, makeRef, { ...decoding, owned: true });
    else reads.push(() => readBlob(gap));
  }

  function fillAll(members: Content[]): unknown[] {
    const values = members.map((): unknown => undefined);
    members.forEach((member, index) => fill(member, values, index));
    return values;
  }

  async function readFileValue(content: FileContent): Promise<unknown> {
    const { file, bytes } = content;
    if (file.form !== "bytes" && manner !== "bytes")
      return receive(scope.runtime, content, { mayShare: manner === "shared", signal });
    if (bytes instanceof Uint8Array) return Buffer.from(bytes);
    if ("stamp" in bytes) return unchanged(bytes, () => readFile(bytes.path));
    enforce(scope, "valueSize", bytes.blob.size, () => `Object ${bytes.id}, which only save() or a program can take,`);
    return scope.runtime.read(bytes, signal);
  }

  async function readBlob([content, into, index]: Gap<"blob">): Promise<void> {
    const { refs, range } = content;
    const decode = async (): Promise<unknown> => {
      const array = !range && (await scope.runtime.readArray?.(content));
      if (array) return array;
      const bytes = await scope.runtime.read(content, signal);
      return decodeValue({ bytes, refs }, makeRef, { ...decoding, owned: true });
    };
    into[index] = await (share && refs.length === 0 && !range ? share(content, decode) : decode());
  }

  async function fillGaps(): Promise<void> {
    while (deferred.length > 0) {
      const gaps = deferred.splice(0);
      const found = await collect(
        scope,
        gaps.map(([{ id }]) => id),
        signal,
      );
      gaps.forEach(([, into, index], at) => fill(found[at] as Content, into, index));
    }
    const limit = pLimit(BLOBS_AT_ONCE);
    await scope
      .whileOpen(() => Promise.all(reads.map((read) => limit(read))), signal)
      .finally(() => limit.clearQueue());
  }

  const values = fillAll(contents);
  return deferred.length + reads.length === 0 ? values : fillGaps().then(() => values);
}

/** The objects are kept meanwhile, so that the holds on refs inside them are sent before their own release. */
export async function fetchValues(
  scope: Scope,
  ids: ObjectId[],
  signal?: AbortSignal,
  manner?: Pick<Reading, "files" | "asData">,
): Promise<unknown[]> {
  scope.keep(ids);
  try {
    signal?.throwIfAborted();
    return await materialize(scope, scope.contentsOf(ids) ?? (await collect(scope, ids, signal)), {
      origin: "found",
      signal,
      ...manner,
    });
  } finally {
    scope.letGo(ids);
  }
}
