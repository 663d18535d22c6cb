// Where in the file the reader is, for its errors and warnings.
import { UsageError } from "../errors.js";

const MOST_WARNINGS = 100;
const LONGEST_QUOTE = 80;

export interface Located {
  line: number;
}

/** Text from the file, on one line and short enough for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text);
}

export class Place {
  private constructor(
    /** Shared by all places of a file: the line of each warning. */
    private readonly warned: Map<string, number>,
    private readonly partition = "",
    readonly path = "",
  ) {}

  static file(): Place {
    return new Place(new Map());
  }

  inPartition(name: string): Place {
    return new Place(this.warned, name);
  }

  inQueue(path: string): Place {
    return new Place(this.warned, this.partition, path);
  }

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
    const queue = this.path && `queue ${this.path} of `;
    return `Line ${line}${this.partition && `, ${queue}partition "${this.partition}"`}: ${message}`;
  }
}
