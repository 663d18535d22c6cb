import { writeSync } from "node:fs";
import { reviveError } from "../../protocol/values/thrown.js";
import { framer } from "../framing.js";
import { type Answer, type Command, REPORT_FD, type Report } from "../protocol.js";

type Reply = Extract<Command, { type: "answer" }>;

/** `process.exit` itself refuses what an ended task has left running. */
export const exit = process.exit.bind(process);

/** It blocks, so what has been reported survives a crash in the next instruction. */
function writeToNode(bytes: Buffer): void {
  try {
    for (let written = 0; written < bytes.length;) written += writeSync(REPORT_FD, bytes, written);
  } catch {
    // The node is gone, and the watchdog is about to kill this process anyway.
    exit(1);
  }
}

/** An executor's channel to its node. */
export class NodeChannel {
  private readonly questions = new Map<number, (reply: Reply) => void>();
  private readonly frame = framer<Report>();
  private asked = 0;
  private deferred: Report | undefined;
  private flushing: NodeJS.Immediate | undefined;

  constructor(private readonly write = writeToNode) {}

  report(report: Report): void {
    const { deferred } = this;
    if (deferred?.type === "finished" && report.type === "began") {
      deferred.next = report.attempt;
      return this.flush();
    }
    this.flush();
    this.write(this.frame(report));
  }

  /** It waits for the end of this turn, in case a `began` follows, which then costs no write of its own. */
  reportSoon(report: Report): void {
    this.flush();
    this.deferred = report;
    this.flushing ??= setImmediate(() => ((this.flushing = undefined), this.flush()));
  }

  private flush(): void {
    if (this.deferred) this.write(this.frame(this.deferred));
    this.deferred = undefined;
  }

  async ask(question: (request: number) => Report): Promise<Answer> {
    const request = ++this.asked;
    this.report(question(request));
    const { answer, error } = await new Promise<Reply>((resolve) => this.questions.set(request, resolve));
    if (error) throw reviveError(error);
    return answer;
  }

  answer(reply: Reply): void {
    this.questions.get(reply.request)?.(reply);
    this.questions.delete(reply.request);
  }
}
