// Runs a workflow in this process. It starts it again from the top as it goes, which finds code that does not repeat itself.
import { UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { show } from "../../protocol/units.js";
import type { Entry, Mail, Waits, WorkflowMessage } from "../../protocol/workflows.js";
import { context, currentScope } from "../context.js";
import { type Host, Run } from "./run.js";
import { encodeMail } from "./send.js";
import { runAsWorkflow } from "./calls.js";
import { entryFor, valueOf } from "./entries.js";
import type { TaskFunction } from "../tasks/declared.js";

/** It is replayed after each of this many entries, and then ever more rarely. */
const EACH_TIME = 100;

/** Its clock skips ahead whenever the run only waits. */
class LocalHost implements Host {
  readonly scope = currentScope("local()");
  readonly signal = context().signal;
  readonly entries: Entry[] = [];
  /** How many the current attempt began with. */
  replayed = 0;
  private skipped: Millis = 0;
  /** The refs that its entries name, which nothing else holds between two attempts. */
  private readonly held: unknown[] = [];

  constructor(public mail: Mail[]) {}

  say(message: WorkflowMessage): void {
    if (message.type !== "record") return;
    this.entries.push(message.entry);
    if (message.takes) this.mail = this.mail.filter(({ id }) => id !== message.takes);
    if (message.submit) this.scope.runtime.send({ type: "submit", ...message.submit });
    for (const id of message.entry.refs) this.held.push(this.scope.adopt(id, message.submit ? "made" : "found"));
  }

  async sync(): Promise<void> {}

  now(): Millis {
    return Date.now() + this.skipped;
  }

  at(time: Millis, callback: () => void): () => void {
    const timer = setTimeout(callback, Math.min(2 ** 31 - 1, time - this.now()));
    return () => clearTimeout(timer);
  }

  patience({ wait }: Omit<Waits, "objects">, awaitsObjects: boolean): Millis {
    return awaitsObjects || wait === 0 ? Infinity : 0;
  }

  interrupts(): boolean {
    const { length } = this.entries;
    return length > (this.replayed < EACH_TIME ? this.replayed : 2 * this.replayed);
  }

  skip(wait: Millis): void {
    this.skipped += wait;
  }
}

/** `messages` has, by name, the values that `receive` gives in turn. */
export async function replayLocally(
  name: string,
  fn: TaskFunction,
  args: unknown[],
  messages: Record<string, unknown[]>,
): Promise<unknown> {
  const mail = Object.entries(messages).flatMap(([name, values]) =>
    values.map((value, index) => ({ id: `${index} ${name}`, name, bytes: encodeMail(name, value) })),
  );
  const host = new LocalHost(mail);
  const given = entryFor(host.scope, "arguments", { value: args });
  for (;;) {
    host.replayed = host.entries.length;
    const run = new Run(name, host, { id: "local", entries: host.entries, mail: host.mail, cancel: null });
    // The function may change its arguments.
    const own = valueOf(host.scope, given) as never[];
    const ending = await run.execute(() => runAsWorkflow(run, () => fn(...own)));
    if ("value" in ending) {
      if (host.entries.length === host.replayed) return ending.value;
    } else if (ending.waits.wait !== null) {
      host.skip(ending.waits.wait);
    } else {
      const [awaited] = ending.waits.mail;
      throw new UsageError(
        `Workflow ${show(name)} waits for the message ${show(awaited)} for ever. Give it to local(), as { messages: { ${show(awaited)}: [value] } }.`,
      );
    }
  }
}
