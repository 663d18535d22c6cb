import { setMaxListeners } from "node:events";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { type AttemptId, type Millis, type ObjectId, outputId } from "../../protocol/ids.js";
import type { AttemptFailure, Message, MessageOf, Output, Value } from "../../protocol/messages.js";
import { MIB } from "../../protocol/units.js";
import type { Batcher } from "../../link/batcher.js";
import { Results } from "../chaining.js";
import { failureAround } from "../failures.js";
import type { FileValue, Report } from "../protocol.js";
import type { Cache, Pin } from "./objects/cache.js";
import type { Want } from "./objects/copies.js";
import type { Inputs } from "./objects/inputs.js";
import type { Transfers } from "./objects/transfers.js";
import type { Executor, Work } from "./work.js";

/** Tasks' output is left out while this much is waiting to be sent. */
const LOG_BACKLOG = 16 * MIB;

/**
 * A result waits for others for a part of the time that the work behind it will take, since each batch costs a commit.
 * The `least` is about what a commit takes. The last of a list ends the wait.
 */
const GATHER = { part: 0.5, least: 3, most: 50 };
/** The least that an attempt takes of its node. */
const OVERHEAD: Millis = 0.03;

function isLocal(value: Value): boolean {
  return value.kind === "blob" && value.isLocal === true;
}

function patienceOf({ slot, dedicated }: Work): Millis {
  const behind = (slot ? slot.list.length + slot.queue.length : dedicated.works.size) - 1;
  const patience = Math.min(GATHER.most, GATHER.part * behind * (OVERHEAD + (slot?.executor?.pace ?? 0)));
  // What shares an executor may be waiting for something else.
  if (!slot) return patience >= GATHER.least ? patience : 0;
  return behind > 0 ? Math.max(GATHER.least, patience) : 0;
}

/** Large values on their way to the cache and the store. */
interface Stored {
  values: Value[];
  pin: Pin;
  /** It never rejects: a failure stops the attempt. */
  done: Promise<void>;
}

interface ReporterParts {
  batcher: Batcher;
  transfers: Transfers;
  cache: Cache;
  inputs: Inputs;
  blobPrefix: string;
  /** Where outputs wait for room in the cache. */
  folder: string;
  /** The node's attempts. One leaves when its last report is queued, so that a heartbeat never contradicts it. */
  works: Map<AttemptId, Work>;
  /** Stops an attempt whose upload has failed. */
  stop(work: Work, failure: AttemptFailure): void;
}

/** Tells the core what attempts say. A large value is in the blob store before any message that follows it. */
export class Reporter {
  readonly results = new Results();
  private uploaded = 0;
  private linesLeftOut = false;

  constructor(private readonly parts: ReporterParts) {}

  say(work: Work, message: Message): void {
    this.inTurn(work, () => {
      // What follows a `put` that never happened would only confuse.
      if (!("by" in message && work.uploads?.signal.aborted)) this.parts.batcher.push(message);
    });
  }

  /** Resolves once all that the attempt has said is in the inbox. */
  delivered(work: Work): Promise<void> {
    return new Promise((resolve) => this.inTurn(work, () => this.parts.batcher.whenDelivered(resolve)));
  }

  print(work: Work, message: Omit<MessageOf<"log">, "attempt">): void {
    const isBehind = this.parts.batcher.queue.weight > LOG_BACKLOG;
    const text = isBehind ? "(Tasks print faster than it can be sent, so some lines are left out.)" : message.text;
    if (!isBehind || !this.linesLeftOut) this.say(work, { ...message, text, attempt: work.id });
    this.linesLeftOut = isBehind;
  }

  put(work: Work, executor: Executor, { id, value, isPack }: Extract<Report, { type: "putFile" }>): void {
    // Another task's arguments must not depend on this node, so only files and results may stay here.
    const stored = this.store(work, executor, [[id, value]], isPack ?? value.file !== undefined);
    const message: Message = { type: "put", by: work.id, id, value: stored.values[0] as Value };
    this.inTurn(work, () => this.name(work, stored, message), stored.done);
  }

  /** What the attempt says waits for the report on one whose result it reads. */
  follow(work: Work, reported: Promise<void>): void {
    this.inTurn(work, () => {}, reported);
  }

  finish(work: Work, executor: Executor, report: Extract<Report, { type: "finished" }>): void {
    const { id: attempt, assignment, slot } = work;
    const { millis, waited, snapshot } = report;
    const finished = (outputs: Output[]): Message =>
      snapshot || waited
        ? { type: "finished", attempt, millis, waited, outputs, snapshot }
        : { type: "finished", attempt, millis, outputs };
    const keep = (outputs: Output[]): void => {
      if (slot && !work.verdict)
        this.results.add(attempt, { task: assignment.task, outputs, reported: work.turn?.last });
    };
    work.phase = "reporting";
    if (!work.turn?.last && report.outputs.every(({ kind }) => kind !== "file")) {
      keep(report.outputs as Output[]);
      return work.verdict ? this.fail(work, work.verdict) : this.last(work, finished(report.outputs as Output[]));
    }
    this.parts.inputs.unpinAll(work);
    const files = report.outputs.flatMap((output, index): [ObjectId, FileValue][] =>
      output.kind === "file" ? [[outputId(assignment.task, index), output]] : [],
    );
    const stored = this.store(work, executor, files, true);
    let next = 0;
    const outputs = report.outputs.map((output) =>
      output.kind === "file" ? (stored.values[next++] as Value) : output,
    );
    // While the cache has no room for its outputs it keeps its CPU, so that no more of them pile up.
    if (stored.pin.copies && !stored.values.some(isLocal)) {
      // It must not overtake a `blocked` that is still waiting for its turn.
      if (slot?.paused !== false) this.say(work, { type: "computed", attempt });
      else this.parts.batcher.push({ type: "computed", attempt });
    }
    const send = (): void => {
      this.name(work, stored, finished(outputs));
      this.last(work, work.verdict && { type: "failed", attempt, failure: work.verdict });
    };
    this.inTurn(work, send, stored.done);
    // Outputs that wait for room in the cache cannot be read from it yet.
    if (stored.pin.copies) keep(outputs);
  }

  fail(work: Work, failure: AttemptFailure, snapshot?: ObjectId): void {
    work.phase = "reporting";
    this.parts.inputs.unpinAll(work);
    this.inTurn(work, () =>
      this.last(work, { type: "failed", attempt: work.id, failure: work.verdict ?? work.failure ?? failure, snapshot }),
    );
  }

  /** Hands back attempts that have not started. */
  giveBack(works: Work[]): void {
    this.handBack(works.map(({ id }) => id));
    for (const work of works) this.last(work, null);
  }

  handBack(attempts: AttemptId[]): void {
    if (attempts.length > 0) this.parts.batcher.push({ type: "returned", attempts });
  }

  private last(work: Work, message: Message | null): void {
    const patience = patienceOf(work);
    if (message && patience > 0) this.parts.batcher.gather(message, patience);
    else if (message) this.parts.batcher.push(message);
    this.parts.works.delete(work.id);
    work.phase = "reporting";
    work.cancelTimer?.();
    this.parts.inputs.unpinAll(work);
  }

  /** Sends a message that names uploads, unless the attempt was stopped: then they are thrown away. */
  private name(work: Work, { values, pin }: Stored, message: Message): void {
    const { batcher, cache } = this.parts;
    if (work.verdict) {
      const keys = pin.wants.map(({ blob }) => blob.key);
      cache.drop(keys);
      for (const key of keys) batcher.push({ type: "discard", key });
    } else {
      batcher.push(message);
      if (values.some(isLocal)) cache.keepAlone(pin);
    }
    cache.unpin(pin);
  }

  private inTurn(work: Work, act: () => void, ready?: Promise<unknown>): void {
    if (!ready && !work.turn?.last) return act();
    const turn = (work.turn ??= { last: null });
    const last: Promise<void> = Promise.all([turn.last, ready]).then(() => {
      if (turn.last === last) turn.last = null;
      act();
    });
    turn.last = last;
  }

  private store(work: Work, executor: Executor, files: [ObjectId, FileValue][], mayStay: boolean): Stored {
    const { transfers, cache, blobPrefix, folder } = this.parts;
    const stays = mayStay && work.order.spec.durable === false;
    const wants = files.map(([id, { size, crc32, file, source, name }]): Want => {
      const serial = (++this.uploaded).toString(36);
      const path = join(folder, `output-${serial}`);
      try {
        // The executor's folder goes with it.
        renameSync(join(executor.folder, name), path);
      } catch {
        // The cache then finds it missing, which fails the attempt.
      }
      return {
        id,
        path,
        blob: { key: blobPrefix + serial, size, crc32, ...(file && { file }), ...(source && { source }) },
      };
    });
    const values = wants.map(({ blob }, index): Value => ({
      kind: "blob",
      blob,
      refs: files[index]?.[1].refs ?? [],
      ...(stays && { isLocal: true }),
    }));
    const pin: Pin = wants.length > 0 ? cache.pin(wants) : { wants, ready: undefined, copies: [] };
    const abort = (work.uploads ??= new AbortController());
    const { signal } = abort;
    const stopWaiting = (): void => void (pin.copies || cache.unpin(pin));
    const store = async (): Promise<void> => {
      await pin.ready;
      if (!stays) await Promise.all(wants.map(({ blob }) => transfers.upload(blob, cache.pathOf(blob.key), signal)));
    };
    setMaxListeners(0, signal);
    signal.addEventListener("abort", stopWaiting);
    if (work.verdict) abort.abort();
    const done = store()
      .catch((error: unknown) => this.parts.stop(work, failureAround(error)))
      .finally(() => signal.removeEventListener("abort", stopWaiting));
    return { values, pin, done };
  }
}
