import { join } from "node:path";
import pLimit from "p-limit";
import { outputId } from "../../protocol/ids.js";
import type { AttemptId, Millis, ObjectId } from "../../protocol/ids.js";
import type { AttemptFailure, Message, MessageOf, Output, Value } from "../../protocol/messages.js";
import { MIB } from "../../protocol/units.js";
import type { Batcher } from "../../support/batcher.js";
import { patiently } from "../../support/blobs.js";
import type { Blobs } from "../../support/blobs.js";
import type { Log } from "../../support/log.js";
import { failureAround } from "../failures.js";
import type { FileValue, Report } from "../protocol.js";
import type { Cache } from "./cache.js";
import type { Inputs } from "./inputs.js";
import type { Executor, Work } from "./work.js";

const UPLOADS_AT_ONCE = 4;
/** Tasks' output is left out while this much is waiting to be sent. */
const LOG_BACKLOG = 16 * MIB;

/** With this many attempts behind one, its node has work enough for its result to wait a moment. */
const MANY = 64;
const LONGEST_GATHER: Millis = 25;

function countBehind({ slot, crowd }: Work): number {
  return slot ? slot.list.length + slot.queue.length : crowd.works.size;
}

export interface ReporterParts {
  batcher: Batcher;
  blobs: Blobs;
  cache: Cache;
  inputs: Inputs;
  blobPrefix: string;
  log: Log;
  /** The node's attempts. One leaves when its last report is queued, so that a heartbeat never contradicts it. */
  works: Map<AttemptId, Work>;
  /** Stops an attempt whose upload has failed. */
  stop(work: Work, failure: AttemptFailure): void;
}

/** Tells the core what attempts say. A large value is in the blob store before any message that follows it. */
export class Reporter {
  private readonly uploadSlot = pLimit(UPLOADS_AT_ONCE);
  private uploaded = 0;
  private linesLeftOut = false;

  constructor(private readonly parts: ReporterParts) {}

  say(work: Work, message: Message): void {
    this.inTurn(work, () => {
      // What follows a `put` that never happened would only confuse.
      if (!("by" in message && work.uploads?.signal.aborted)) this.parts.batcher.push(message);
    });
  }

  print(work: Work, message: Omit<MessageOf<"log">, "attempt">): void {
    const isBehind = this.parts.batcher.queue.weight > LOG_BACKLOG;
    const text = isBehind ? "(Tasks print faster than it can be sent, so some lines are left out.)" : message.text;
    if (!isBehind || !this.linesLeftOut) this.say(work, { ...message, text, attempt: work.id });
    this.linesLeftOut = isBehind;
  }

  put(work: Work, executor: Executor, id: ObjectId, file: FileValue): void {
    const { value, stored } = this.upload(work, executor, id, file);
    this.inTurn(work, () => this.name(work, [value], { type: "put", by: work.id, id, value }), stored);
  }

  finish(work: Work, executor: Executor, report: Extract<Report, { type: "finished" }>): void {
    const { id: attempt, assignment, slot } = work;
    const { millis, snapshot } = report;
    const finished = (outputs: Output[]): Message =>
      snapshot
        ? { type: "finished", attempt, millis, outputs, snapshot }
        : { type: "finished", attempt, millis, outputs };
    work.phase = "reporting";
    if (!work.turn?.last && report.outputs.every(({ kind }) => kind !== "file")) {
      return work.verdict ? this.fail(work, work.verdict) : this.last(work, finished(report.outputs as Output[]));
    }
    // It must not overtake a `blocked` that is still waiting for its turn.
    if (slot?.paused !== false) this.say(work, { type: "computed", attempt });
    else this.parts.batcher.push({ type: "computed", attempt });
    const pending: Promise<void>[] = [];
    const outputs = report.outputs.map((output, index): Output => {
      if (output.kind !== "file") return output;
      const { value, stored } = this.upload(work, executor, outputId(assignment.task, index), output);
      pending.push(stored);
      return value;
    });
    const send = (): void => {
      this.name(work, outputs, finished(outputs));
      this.last(work, work.verdict && { type: "failed", attempt, failure: work.verdict });
    };
    this.inTurn(work, send, Promise.all(pending));
  }

  fail(work: Work, failure: AttemptFailure, snapshot?: ObjectId): void {
    work.phase = "reporting";
    this.inTurn(work, () =>
      this.last(work, { type: "failed", attempt: work.id, failure: work.verdict ?? failure, snapshot }),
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
    const behind = countBehind(work);
    if (message && behind >= MANY) this.parts.batcher.gather(message, Math.min(LONGEST_GATHER, behind / 50));
    else if (message) this.parts.batcher.push(message);
    this.parts.works.delete(work.id);
    work.phase = "reporting";
    work.cancelTimer?.();
    this.parts.inputs.unpinAll(work);
  }

  /** Sends a message that names uploads, unless the attempt was stopped: then they are thrown away. */
  private name(work: Work, outputs: Output[], message: Message): void {
    const { batcher, cache } = this.parts;
    const keys = outputs.flatMap((output) => (output.kind === "blob" ? [output.blob.key] : []));
    if (work.verdict) {
      cache.drop(keys);
      for (const key of keys) batcher.push({ type: "discard", key });
    } else {
      batcher.push(message);
    }
    for (const key of keys) cache.unpin(key);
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

  /** `stored` never rejects: a failure stops the attempt. */
  private upload(
    work: Work,
    executor: Executor,
    id: ObjectId,
    file: FileValue,
  ): { value: Value; stored: Promise<void> } {
    const { blobs, cache, blobPrefix, log } = this.parts;
    const blob = { key: blobPrefix + (++this.uploaded).toString(36), size: file.size, crc32: file.crc32 };
    const abort = (work.uploads ??= new AbortController());
    if (work.verdict) abort.abort();
    const store = async (): Promise<void> => {
      cache.adopt(id, blob, join(executor.folder, file.name));
      const put = (): Promise<void> => blobs.put(blob, cache.pathOf(blob.key), abort.signal);
      await this.uploadSlot(() => patiently(put, abort.signal, ({ message }) => log.warn(message)));
    };
    const stored = store().catch((error: unknown) => this.parts.stop(work, failureAround(error)));
    return { value: { kind: "blob", blob, refs: file.refs }, stored };
  }
}
