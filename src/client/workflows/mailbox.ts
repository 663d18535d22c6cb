// The messages that a run has been sent and has not received, and the `receive`s that wait for one.
import type { Mail } from "../../protocol/workflows.js";

type Receiver = (mail: Mail) => void;

export class Mailbox {
  private readonly unread = new Map<string, Mail[]>();
  private readonly receivers = new Map<string, Set<Receiver>>();

  constructor(mail: Mail[]) {
    for (const each of mail) this.add(each);
  }

  add(mail: Mail): void {
    const waiting = this.receivers.get(mail.name);
    const [receiver] = waiting ?? [];
    if (receiver && waiting?.delete(receiver)) receiver(mail);
    else if (!this.unread.get(mail.name)?.push(mail)) this.unread.set(mail.name, [mail]);
  }

  /** Gives the receiver the next of that name, now or later. Gives what ends its wait. */
  next(name: string, receiver: Receiver): () => void {
    const waiting = this.receivers.get(name) ?? new Set();
    const mail = this.unread.get(name)?.shift();
    if (mail) receiver(mail);
    else this.receivers.set(name, waiting.add(receiver));
    return () => void waiting.delete(receiver);
  }
}
