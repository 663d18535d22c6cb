// Keeps the messages of one serial in their broker's order, through a stage in which a later one could pass.
import { RejectedError } from "../../protocol/errors.js";
import type { Incoming } from "./incoming.js";

export class SerialOrder {
  private readonly lastSlow = new Map<string, Promise<unknown>>();

  /** `work` begins after that of its serial's slow messages has ended. The others keep their order by themselves. */
  keep<T>({ message, original, serial }: Incoming, isSlow: boolean, work: () => Promise<T>): Promise<T> {
    if (serial === undefined || message instanceof RejectedError) return work();
    const line = JSON.stringify([original.broker, message.deployment, serial]);
    const done = this.lastSlow.get(line)?.then(work, work) ?? work();
    if (isSlow) {
      const forget = (): unknown => this.lastSlow.get(line) === done && this.lastSlow.delete(line);
      this.lastSlow.set(line, done);
      done.then(forget, forget);
    }
    return done;
  }
}
