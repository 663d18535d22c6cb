// A file's errors and warnings, each with its line.
import { UsageError } from "../../protocol/errors.js";

const MOST_WARNINGS = 100;
const LONGEST_QUOTE = 80;

export interface Located {
  line: number;
}

/** Text from the file, on one line and short enough for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text);
}

export class Reporter {
  /** `warned` has the line of each warning. `where` follows the line's number. */
  constructor(
    protected readonly warned = new Map<string, number>(),
    private readonly where = "",
  ) {}

  refuse({ line }: Located, message: string): never {
    throw new UsageError(this.say(line, message));
  }

  warn({ line }: Located, message: string): void {
    if (this.warned.size > MOST_WARNINGS) return;
    const isFull = this.warned.size === MOST_WARNINGS;
    if (isFull) this.warned.set(`Line ${line}: there are more warnings, which are left out.`, Infinity);
    else this.warned.set(this.say(line, message), line);
  }

  warnings(): string[] {
    return [...this.warned].sort(([, a], [, b]) => a - b).map(([text]) => text);
  }

  private say(line: number, message: string): string {
    return `Line ${line}${this.where}: ${message}`;
  }
}
