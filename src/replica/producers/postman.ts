import Denque from "denque";
import { messageOf } from "../../protocol/errors.js";
import type { Original, ReplyTo } from "../../protocol/durable.js";
import type { Millis } from "../../protocol/ids.js";
import type { Answer } from "../../state/durable.js";
import type { Tables } from "../../state/tables.js";
import type { DeadLetters } from "../../store/dead-letters.js";
import type { S3Blobs } from "../../store/s3.js";
import type { Log } from "../../support/log.js";
import { pause } from "../../support/time.js";
import { renderAnswer } from "./answers.js";
import type { Couriers } from "./couriers.js";

const ROUND_SIZE = 256;
const FIRST_RETRY: Millis = 100;
const LAST_RETRY: Millis = 5000;

export interface PostOffice {
  couriers: Couriers;
  deadLetters: DeadLetters;
  blobs: S3Blobs;
  log: Log;
}

interface Round {
  answers: Denque<Answer>;
  isStuck: boolean;
}

/** Delivers a partition's committed answers. Each destination retries on its own, so a full queue holds up no other. */
export class Postman {
  private readonly rounds = new Map<string, Round>();
  private readonly closing = new AbortController();

  /** `report` hears of the answers that need no more tries. */
  constructor(
    private readonly tables: Tables,
    private readonly office: PostOffice,
    private readonly report: (ids: string[]) => void,
  ) {}

  /** A destination that keeps failing does not count: a later holder will try it again. */
  get isBusy(): boolean {
    for (const { isStuck } of this.rounds.values()) if (!isStuck) return true;
    return false;
  }

  post(answers: Iterable<Answer>): void {
    for (const answer of answers) {
      const destination = answer.to ? `${answer.to.broker} queue ${answer.to.queue}` : "the dead letters";
      const known = this.rounds.get(destination);
      const round = known ?? { answers: new Denque<Answer>(), isStuck: false };
      round.answers.push(answer);
      if (known) continue;
      this.rounds.set(destination, round);
      queueMicrotask(() => void this.serve(destination, round));
    }
  }

  close(): void {
    this.closing.abort();
  }

  private async serve(destination: string, round: Round): Promise<void> {
    const { answers } = round;
    const { log } = this.office;
    const { signal } = this.closing;
    for (let failures = 0; !answers.isEmpty() && !signal.aborted;) {
      // One is enough to find out whether a destination is back.
      const batch = answers.splice(0, failures > 0 ? 1 : ROUND_SIZE) ?? [];
      const errors = await this.deliver(batch);
      const isDone = (answer: Answer, index: number): boolean => !errors[index] || answer.expires <= this.tables.now;
      const done = batch.filter(isDone);
      const again = batch.filter((answer, index) => !isDone(answer, index));
      // To the back, in case the fault is the answer's own.
      for (const answer of again) answers.push(answer);
      const error = errors.find(Boolean);
      while (error && (answers.peekFront()?.expires ?? Infinity) <= this.tables.now)
        done.push(answers.shift() as Answer);
      if (done.length > 0) this.report(done.map(({ id }) => id));

      if (error && failures === 0)
        log.warn(`Answers for ${destination} wait, and are tried again. ${messageOf(error)}`);
      failures = error ? failures + 1 : 0;
      round.isStuck = failures > 0;
      if (error) await pause(Math.min(LAST_RETRY, FIRST_RETRY * 2 ** failures), signal);
    }
    this.rounds.delete(destination);
  }

  /** Gives, for each, why it did not arrive, or undefined. */
  private async deliver(batch: Answer[]): Promise<unknown[]> {
    const { couriers, deadLetters, blobs } = this.office;
    const bury = ({ original, key, error }: Answer): Promise<unknown> =>
      deadLetters.add(original as Original, key, error?.message ?? "").catch((thrown: unknown) => thrown);
    if (!batch[0]?.to) return Promise.all(batch.map(bury));
    const render = async (answer: Answer): Promise<{ id: string; to: ReplyTo; json: object }> => ({
      id: answer.id,
      to: answer.to as ReplyTo,
      json: await renderAnswer(answer, blobs, this.tables.now),
    });
    return couriers.deliver(await Promise.all(batch.map(render)));
  }
}
