// A job's progress by task name, kept below whatever its program prints.
import { builtInName } from "../protocol/built-in.js";
import { formatDuration } from "../protocol/units.js";
import type { NameProgress } from "../protocol/views.js";
import { formatTable } from "./table.js";
import { CLEAR_BELOW, NO_WRAP, WRAP } from "./terminal.js";

/** A program that ends sooner shows none. */
const FIRST_AFTER = 1000;

/** By the calls that are known so far, at the pace of those that have run. */
function timeLeft(rows: NameProgress[]): string {
  const running = rows.reduce((sum, row) => sum + row.running, 0);
  const ran = (row: NameProgress): number => row.finished - (row.cached ?? 0);
  const measured = rows.filter((row) => ran(row) > 0);
  const work = measured.reduce((sum, row) => sum + ((row.pending + row.running / 2) * row.millis) / ran(row), 0);
  const isWhole = rows.every((row) => ran(row) > 0 || row.pending + row.running === 0);
  const left = formatDuration(1000 * Math.ceil(work / Math.max(1, running) / 1000));
  return work > 0 ? `${isWhole ? "About" : "At least"} ${left} left.` : "";
}

export function formatProgress(progress: NameProgress[], room: number): string[] {
  const rows = progress.filter(({ name }) => name !== builtInName("digest"));
  const isOver = ({ pending, running }: NameProgress): number => Number(pending + running === 0);
  const shown = rows.length > room ? rows.toSorted((a, b) => isOver(a) - isOver(b)).slice(0, room) : rows;
  const cells = shown.map(({ name, pending, running, finished, failed, cached = 0 }) => [
    name,
    `${finished}/${pending + running + finished + failed}`,
    cached,
    failed,
    running,
  ]);
  return [...formatTable(["TASK", "DONE", "CACHED", "FAILED", "RUNNING"], cells).split("\n"), timeLeft(rows)].filter(
    Boolean,
  );
}

export class ProgressDisplay {
  private readonly write = process.stderr.write.bind(process.stderr);
  private readonly began = performance.now();
  private drawn = 0;
  /** The program has printed a part of a line, such as a prompt. */
  private isMidLine = false;

  constructor() {
    for (const stream of [process.stdout, process.stderr].filter(({ isTTY }) => isTTY)) {
      const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
      stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
        this.clear();
        if (chunk.length > 0) this.isMidLine = chunk.at(-1) !== "\n" && chunk.at(-1) !== 10;
        return write(chunk, ...rest);
      };
    }
    process.on("exit", () => this.clear());
  }

  draw(progress: NameProgress[]): void {
    if (this.isMidLine || performance.now() - this.began < FIRST_AFTER) return;
    const lines = formatProgress(progress, Math.max(1, (process.stderr.rows || 24) - 4));
    this.clear();
    this.write(NO_WRAP + lines.map((line) => `${line}\n`).join("") + WRAP);
    this.drawn = lines.length;
  }

  clear(): void {
    if (this.drawn > 0) this.write(`\x1b[${this.drawn}A${CLEAR_BELOW}`);
    this.drawn = 0;
  }
}
