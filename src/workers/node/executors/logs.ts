// Keeps what each executor prints, in files.
import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import type { JobId, Millis } from "../../../protocol/ids.js";
import { KIB } from "../../../protocol/units.js";
import { type ExecutorLog, LONGEST_LOGS } from "../../../protocol/usage.js";
import { safely } from "../../../protocol/errors.js";
import { readEnd } from "../../../support/files.js";

/** Lines are written together, so that printing costs a task no system call of the node's. */
const FLUSH_DELAY: Millis = 200;
const FLUSH_LENGTH = 64 * KIB;
const FILES_PER_EXECUTOR = 2;
const MOST_FILES = 4096;
const MOST_IN_ANSWER = 256;
const NEWLINE = 10;

interface LogLimits {
  /** At this size a file is rotated. */
  fileSize: number;
  totalSize: number;
  /** How long a log stays after its executor has exited. */
  keep: Millis;
}

interface LogFile {
  readonly path: string;
  readonly log: OpenLog;
  size: number;
}

interface OpenLog {
  readonly pid: number;
  readonly job: JobId;
  /** The oldest first. */
  readonly files: LogFile[];
  unwritten: string;
  exitedAt: Millis | null;
}

/** The last `bytes` at most, from the start of a line if they have one. */
function endOf({ files }: OpenLog, bytes: number): string {
  const all = Buffer.concat(files.map(({ path }) => readEnd(path, bytes + 1)));
  if (all.length <= bytes) return all.toString();
  const cut = all.length - bytes;
  const line = all.indexOf(NEWLINE, cut - 1) + 1;
  return all.toString("utf8", line > 0 && line < all.length ? line : cut).replace(/^\uFFFD+/, "");
}

export class ExecutorLogs {
  private readonly logs = new Set<OpenLog>();
  /** The one that was written to longest ago comes first. */
  private readonly files = new Set<LogFile>();
  private size = 0;
  private made = 0;
  private timer: NodeJS.Timeout | undefined;

  /** `folder` is made when the first line is written. Its parent must exist. */
  constructor(
    private readonly folder: string,
    private readonly limits: LogLimits,
  ) {}

  /** Takes over what earlier nodes have left in its folder, which can then be read and counts towards the limits. */
  adopt(): void {
    const found = (safely(() => readdirSync(this.folder)) ?? []).flatMap((name) => {
      const [path, [, pid, job, number] = []] = [
        join(this.folder, name),
        /^(\d+)-(.+)-(\d+)\.log$/.exec(name) ?? undefined,
      ];
      const stats = job && statSync(path, { throwIfNoEntry: false });
      return stats ? { path, pid: Number(pid), job: job as JobId, number: Number(number), stats } : [];
    });
    const byExecutor = new Map<string, OpenLog>();
    for (const { path, pid, job, number, stats } of found.sort((a, b) => a.number - b.number)) {
      const log = byExecutor.get(`${pid} ${job}`) ?? this.open(pid, job);
      const file = { path, log, size: stats.size };
      byExecutor.set(`${pid} ${job}`, log);
      log.files.push(file);
      log.exitedAt = performance.now() - (Date.now() - stats.mtimeMs);
      this.files.add(file);
      this.size += file.size;
      this.made = number;
    }
  }

  open(pid: number, job: JobId): OpenLog {
    const log: OpenLog = { pid, job, files: [], unwritten: "", exitedAt: null };
    this.logs.add(log);
    return log;
  }

  write(log: OpenLog, lines: string): void {
    log.unwritten += `${lines}\n`;
    if (log.unwritten.length >= FLUSH_LENGTH) this.flush(log);
    else this.timer ??= setTimeout(() => this.flushAll(), FLUSH_DELAY).unref();
  }

  close(log: OpenLog): void {
    this.flush(log);
    log.exitedAt = performance.now();
    if (log.files.length === 0) this.logs.delete(log);
  }

  /** The end of one executor's log, or of each one's, the oldest executor first. */
  read(pid: number | null, bytes: number): ExecutorLog[] {
    this.flushAll();
    this.expire();
    const logs = [...this.logs]
      .filter((log) => (pid === null ? log.files.length > 0 : log.pid === pid))
      .slice(-MOST_IN_ANSWER);
    // What short logs leave of the answer goes to the long ones.
    const sizeOf = ({ files }: OpenLog): number => files.reduce((sum, { size }) => sum + size, 0);
    const texts = new Map<OpenLog, string>();
    let room = LONGEST_LOGS;
    for (const log of logs.toSorted((a, b) => sizeOf(a) - sizeOf(b))) {
      const share = Math.min(bytes, sizeOf(log), Math.floor(room / (logs.length - texts.size)));
      texts.set(log, endOf(log, share));
      room -= share;
    }
    return logs.map((log) => ({
      pid: log.pid,
      job: log.job,
      isRunning: log.exitedAt === null,
      text: texts.get(log) ?? "",
    }));
  }

  /** Removes the logs of executors that exited long enough ago. */
  expire(): void {
    const before = performance.now() - this.limits.keep;
    for (const { exitedAt, files } of this.logs)
      if (exitedAt !== null && exitedAt <= before) for (const file of [...files]) this.remove(file);
  }

  private flushAll(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const log of this.logs) this.flush(log);
  }

  private flush(log: OpenLog): void {
    if (!log.unwritten) return;
    const { fileSize, totalSize } = this.limits;
    const limit = Math.min(fileSize, totalSize);
    let rest = Buffer.from(log.unwritten);
    log.unwritten = "";
    rest = rest.subarray(Math.max(0, rest.length - FILES_PER_EXECUTOR * limit));
    while (rest.length > 0) {
      const last = log.files.at(-1);
      const file = last && last.size < limit ? last : this.newFile(log);
      const piece = rest.subarray(0, limit - file.size);
      if (!this.append(file, piece)) break;
      rest = rest.subarray(piece.length);
      if (log.files.length > FILES_PER_EXECUTOR) this.remove(log.files[0] as LogFile);
    }
    for (const file of this.files) {
      if (this.size <= totalSize && this.files.size <= MOST_FILES) break;
      this.remove(file);
    }
  }

  private newFile(log: OpenLog): LogFile {
    const file = { path: join(this.folder, `${log.pid}-${log.job}-${++this.made}.log`), log, size: 0 };
    log.files.push(file);
    return file;
  }

  /** False if the lines are lost, as on a full disk. */
  private append(file: LogFile, bytes: Buffer): boolean {
    try {
      if (!existsSync(this.folder)) mkdirSync(this.folder, 0o700);
      appendFileSync(file.path, bytes, { mode: 0o600 });
    } catch {
      if (file.size === 0) this.remove(file);
      else safely(() => truncateSync(file.path, file.size));
      return false;
    }
    file.size += bytes.length;
    this.size += bytes.length;
    this.files.delete(file);
    this.files.add(file);
    return true;
  }

  private remove(file: LogFile): void {
    const { log } = file;
    log.files.splice(log.files.indexOf(file), 1);
    this.files.delete(file);
    this.size -= file.size;
    if (log.exitedAt !== null && log.files.length === 0) this.logs.delete(log);
    // Nothing that goes wrong with a log may reach a task.
    safely(() => rmSync(file.path, { force: true }));
  }
}
