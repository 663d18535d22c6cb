import { writeSync } from "node:fs";
import type { Status } from "../../protocol/status.js";
import { reviveError } from "../../protocol/thrown.js";
import { framer, REPORT_FD } from "../protocol.js";
import type { Command, Report } from "../protocol.js";

type Answer = Extract<Command, { type: "answer" }>;

/** An executor's line to its node. Writes block, so what has been reported survives a crash in the next instruction. */
export class Line {
  private readonly questions = new Map<number, (answer: Answer) => void>();
  private readonly frame = framer<Report>();
  private asked = 0;

  report(report: Report): void {
    const bytes = this.frame(report);
    try {
      for (let written = 0; written < bytes.length;) written += writeSync(REPORT_FD, bytes, written);
    } catch {
      // The node is gone, and the watchdog is about to kill this process anyway.
      process.exit(1);
    }
  }

  async ask(question: (request: number) => Report): Promise<Status | undefined> {
    const request = ++this.asked;
    this.report(question(request));
    const { status, error } = await new Promise<Answer>((resolve) => this.questions.set(request, resolve));
    if (error) throw reviveError(error);
    return status;
  }

  answer(answer: Answer): void {
    this.questions.get(answer.request)?.(answer);
    this.questions.delete(answer.request);
  }
}
