// Tells the node which of the calls that share the event loop is blocking it, so that only that one times out.
import { createHook } from "node:async_hooks";
import { mkdirSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { AttemptId, Millis } from "../../../protocol/ids.js";
import { TURN_FILE } from "../../protocol.js";
import type { NodeChannel } from "../channel.js";

/** A shorter turn is ordinary work. */
const STALL: Millis = 20;
const RECORD_LENGTH = 64;

export class Stalls {
  private readonly fd: number;
  private readonly hook = createHook({ before: () => this.begin(), after: () => this.end() });
  private owner: AttemptId | null = null;
  private written: AttemptId | null = null;
  private since: Millis | undefined;

  constructor(
    folder: string,
    private readonly channel: NodeChannel,
    private readonly attemptInContext: () => { id: AttemptId; ended: boolean } | undefined,
  ) {
    mkdirSync(folder, { recursive: true });
    this.fd = openSync(join(folder, TURN_FILE), "w");
    this.hook.enable();
  }

  /** The code of the attempt in context is about to run. A blocked process cannot speak, so the node reads a file. */
  begin(): void {
    const attempt = this.attemptInContext();
    this.end();
    this.owner = attempt && !attempt.ended ? attempt.id : null;
    this.since = performance.now();
    if (!attempt || this.owner === this.written) return;
    this.written = this.owner;
    writeSync(this.fd, (this.owner ?? "").padEnd(RECORD_LENGTH), 0);
  }

  private end(): void {
    const millis = this.since === undefined ? 0 : performance.now() - this.since;
    this.since = undefined;
    if (millis >= STALL) this.channel.report({ type: "stalled", by: this.owner, millis });
  }
}
