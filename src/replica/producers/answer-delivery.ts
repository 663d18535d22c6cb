import Denque from "denque";
import { draftAnswer } from "../../features/submissions/results.js";
import { messageOf } from "../../protocol/errors.js";
import type { ReplyTo } from "../../protocol/submissions.js";
import type { Millis } from "../../protocol/ids.js";
import { budgetOf } from "../../state/credit.js";
import type { Answer } from "../../features/submissions/state.js";
import type { CoreTables } from "../../core.js";
import type { Replication } from "../../store/durability.js";
import { pause } from "../../support/time.js";
import { finishAnswer } from "./answers.js";
import type { OutgoingAnswer } from "./reply-queues.js";
import type { ProducerServices } from "./services.js";

const BATCH_SIZE = 256;
const FIRST_RETRY: Millis = 10;
const LAST_RETRY: Millis = 5000;
const QUIET_FAILURES = 6;

interface Backlog {
  answers: Denque<Answer>;
  isStuck: boolean;
}

/** Delivers a partition's committed answers. Each destination retries on its own, so a full queue holds up no other. */
export class AnswerDelivery {
  private readonly backlogs = new Map<string, Backlog>();
  private readonly closing = new AbortController();

  /** `replication` is that of the partition. `report` hears of the answers that need no more tries. */
  constructor(
    private readonly tables: CoreTables,
    private readonly producers: ProducerServices,
    private readonly replication: Replication,
    private readonly report: (ids: string[]) => void,
  ) {}

  /** A destination that keeps failing does not count: a later leader will try it again. */
  get isBusy(): boolean {
    for (const { isStuck } of this.backlogs.values()) if (!isStuck) return true;
    return false;
  }

  post(answers: Iterable<Answer>): void {
    for (const answer of answers) {
      const destination = "to" in answer ? `${answer.to.broker} queue ${answer.to.queue}` : "the dead letters";
      const known = this.backlogs.get(destination);
      const backlog = known ?? { answers: new Denque<Answer>(), isStuck: false };
      backlog.answers.push(answer);
      if (known) continue;
      this.backlogs.set(destination, backlog);
      queueMicrotask(() => void this.serve(destination, backlog));
    }
  }

  close(): void {
    this.closing.abort();
  }

  private async serve(destination: string, backlog: Backlog): Promise<void> {
    const { answers } = backlog;
    const { log } = this.producers;
    const { signal } = this.closing;
    for (let failures = 0, size = BATCH_SIZE; !answers.isEmpty() && !signal.aborted;) {
      const batch = answers.splice(0, size) ?? [];
      const errors = await this.deliverLastingly(batch).catch((thrown: unknown) => batch.map(() => thrown));
      const isDone = (answer: Answer, index: number): boolean => !errors[index] || answer.expires <= this.tables.now;
      const done = batch.filter(isDone);
      const again = batch.filter((answer, index) => !isDone(answer, index));
      // To the back, in case the fault is the answer's own.
      for (const answer of again) answers.push(answer);
      const error = errors.find(Boolean);
      while (error && (answers.peekFront()?.expires ?? Infinity) <= this.tables.now)
        done.push(answers.shift() as Answer);
      const delivered = batch.filter((_, index) => !errors[index]).length;
      if (done.length > delivered)
        log.warn(`${done.length - delivered} answers for ${destination} have expired undelivered.`);
      if (done.length > 0) this.report(done.map(({ id }) => id));

      // A reader that is only a little behind is no news.
      if (error && failures === QUIET_FAILURES)
        log.warn(`Answers for ${destination} wait, and are tried again. ${messageOf(error)}`);
      failures = delivered > 0 || !error ? 0 : failures + 1;
      // Those that do not fit are read from S3 in vain. One is enough to find out whether a destination is back.
      size = error ? Math.max(1, delivered) : Math.min(BATCH_SIZE, 2 * size);
      backlog.isStuck = failures > 0;
      if (error) await pause(Math.min(LAST_RETRY, FIRST_RETRY * 2 ** failures), signal);
    }
    this.backlogs.delete(destination);
  }

  /**
   * What goes to the partition's own server is rolled back with its commit. Elsewhere an answer would stay, and its key
   * might get another; or it would go, though its row has gone.
   */
  private async deliverLastingly(batch: Answer[]): Promise<unknown[]> {
    const shared = this.producers.replication;
    const isAmqp = batch.some((answer) => "to" in answer && answer.to.broker === "amqp");
    const isOtherShard = !isAmqp && this.replication !== shared;
    if (isAmqp || isOtherShard) await this.replication.wait();
    const errors = await this.deliver(batch);
    if (isOtherShard) await shared.wait();
    return errors;
  }

  /** Gives, for each, why it did not arrive, or undefined. */
  private async deliver(batch: Answer[]): Promise<unknown[]> {
    const { answerPublisher, deadLetters, blobs } = this.producers;
    const addDeadLetter = (answer: Answer): Promise<unknown> | undefined =>
      "original" in answer
        ? deadLetters.add(answer.original, answer.key, answer.error.message).catch((thrown: unknown) => thrown)
        : undefined;
    const replies = batch.filter((answer) => "to" in answer);
    if (!replies[0]) return Promise.all(batch.map(addDeadLetter));
    const render = async (answer: (typeof replies)[number]): Promise<OutgoingAnswer & { to: ReplyTo }> => ({
      id: answer.id,
      to: answer.to,
      expires: answer.expires,
      json: await finishAnswer(draftAnswer(answer, this.tables.now), blobs),
    });
    return answerPublisher.deliver(await Promise.all(replies.map(render)), budgetOf(this.tables, "replyQueue"));
  }
}
