import { randomUUID } from "node:crypto";
import { notify } from "../../client/report.js";
import { checkNames, type Outgoing, publishAndListen, publish } from "../../cluster/admin/messages.js";
import { type Session, withSession } from "../../cluster/admin/session.js";
import { UsageError } from "../../protocol/errors.js";
import { deferred } from "../../support/time.js";
import { printJsonLine } from "../output.js";
import { CLEAR_LINE } from "../terminal.js";
import { type MessageFlags, readMessages } from "./messages.js";

/** A line that rewrites itself on a terminal, and a line every few seconds elsewhere. */
function progressLine(describe: () => string): { clear(): void; end(): void } {
  const { stderr } = process;
  const clear = (): void => void (stderr.isTTY && stderr.write(`\r${CLEAR_LINE}`));
  const timer = setInterval(
    () => (clear(), stderr.write(stderr.isTTY ? describe() : `${describe()}\n`)),
    stderr.isTTY ? 100 : 5000,
  );
  return { clear, end: () => (clearInterval(timer), clear(), void stderr.write(`${describe()}\n`)) };
}

function publishAndWait(session: Session, messages: Outgoing["json"][]): Promise<number> {
  let [answered, failed] = [0, 0];
  const exitCode = deferred<number>();
  const progress = progressLine(() => `${answered} of ${messages.length} answered, ${failed} failed`);
  const print = (answer: { ok: boolean }): void => {
    progress.clear();
    printJsonLine(answer);
    failed += answer.ok ? 0 : 1;
    if (++answered === messages.length) exitCode.resolve(failed > 0 ? 1 : 0);
  };
  process.once("SIGINT", () => {
    notify(`The work goes on: "heddle result KEY" shows each answer.`);
    exitCode.resolve(130);
  });
  return publishAndListen(session, messages, print, exitCode.promise).finally(progress.end);
}

export function submit(words: string[], flags: MessageFlags & { wait?: boolean }): Promise<number> {
  return withSession(async (session) => {
    const read = await readMessages(words, flags, session.settings.maxMessageSize);
    await checkNames(session, read);
    const replying = flags.wait && read.find(({ json }) => json.replyTo !== undefined);
    if (replying)
      throw new UsageError(`${replying.origin}replyTo: with --wait the answers come here. Leave one of the two out.`);
    const messages = read.map(({ json }) => ({ key: randomUUID(), ...json }));
    if (flags.wait) return publishAndWait(session, messages);
    await publish(session, messages, (sent) =>
      sent.forEach(({ deployment, key }) => printJsonLine({ deployment, key })),
    );
    return 0;
  });
}
