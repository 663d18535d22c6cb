// Executors that have imported a version's code ahead of its next job. They have run nothing, so they have no job's state.
import type { RunOrder } from "../../../protocol/frames.js";
import type { Millis } from "../../../protocol/ids.js";
import type { Stream } from "../../output.js";
import type { Report } from "../../protocol.js";
import type { ExecutorProcess } from "./process.js";

/** One that says more than this while it waits is not worth keeping. */
const MOST_SAID = 1000;
const MOST_PER_CPU = 2;
const REMEMBERED = 256;

/** A process that has been told its code. */
export interface Booted {
  readonly process: ExecutorProcess;
  readonly folder: string;
}

export interface Warm extends Booted {
  readonly code: RunOrder["code"];
  readonly since: Millis;
  /** What it has said, for whoever takes it. */
  readonly said: ({ report: Report } | { stream: Stream; text: string })[];
}

export class WarmExecutors {
  /** The oldest first. */
  private readonly waiting = new Set<Warm>();
  private readonly ranBefore = new Set<string>();

  /** `onGone` hears of each that is taken or has ended. */
  constructor(
    private readonly cpus: number,
    private readonly onGone: (warm: Warm) => void,
  ) {}

  /** How many should wait for the next job with this code, now that one has ended that had `used` executors. */
  wantedFor(key: string, used: number): number {
    // Most code that has run once is edited before it runs again.
    const most = this.ranBefore.delete(key) ? this.cpus : 1;
    this.ranBefore.add(key);
    for (const oldest of this.ranBefore) if (this.ranBefore.size > REMEMBERED) this.ranBefore.delete(oldest);
    return Math.min(used, most);
  }

  count(key: string): number {
    return [...this.waiting].filter((each) => each.code.key === key).length;
  }

  add(booted: Booted, code: RunOrder["code"]): void {
    const warm: Warm = { ...booted, code, since: performance.now(), said: [] };
    const note = (said: Warm["said"][number]): void => void (warm.said.push(said) > MOST_SAID && this.end(warm));
    this.waiting.add(warm);
    warm.process.events = {
      report: (report) => {
        // What went wrong may have passed by the time of the next job.
        const isSound = report.type === "loaded" ? report.isWhole : report.type === "log" || report.type === "groups";
        if (report.type === "groups") warm.process.groups = report.groups;
        if (isSound) note({ report });
        else this.end(warm);
      },
      output: (stream, text) => note({ stream, text }),
      exit: () => this.end(warm),
    };
    for (const oldest of this.waiting) if (this.waiting.size > MOST_PER_CPU * this.cpus) this.end(oldest);
  }

  take(key: string): Warm | undefined {
    const warm = [...this.waiting].find((each) => each.code.key === key);
    if (warm) this.forget(warm);
    return warm;
  }

  /** Kills those that `suit`, and gives their processes. */
  endAll(suits: (warm: Warm) => boolean = () => true): ExecutorProcess[] {
    return [...this.waiting].filter(suits).map((warm) => (this.end(warm), warm.process));
  }

  private end(warm: Warm): void {
    this.forget(warm);
    warm.process.kill();
  }

  private forget(warm: Warm): void {
    if (this.waiting.delete(warm)) this.onGone(warm);
  }
}
