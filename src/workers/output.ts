import { StringDecoder } from "node:string_decoder";

export type Stream = "stdout" | "stderr";

/** A longer run of text goes out in pieces. */
const LONGEST_PIECE = 16_384;

/** Turns writes into whole lines, so that each line of a task can be prefixed. */
export class LineBuffer {
  private readonly decoder = new StringDecoder();
  private partial = "";

  constructor(private readonly emit: (text: string) => void) {}

  write(chunk: string | Uint8Array): void {
    let text = this.partial + (typeof chunk === "string" ? chunk : this.decoder.write(Buffer.from(chunk)));
    for (;;) {
      const end = text.lastIndexOf("\n", LONGEST_PIECE);
      if (end < 0 && text.length <= LONGEST_PIECE) break;
      this.emit(text.slice(0, end < 0 ? LONGEST_PIECE : end));
      text = text.slice(end < 0 ? LONGEST_PIECE : end + 1);
    }
    this.partial = text;
  }

  flush(): void {
    if (this.partial) this.emit(this.partial);
    this.partial = "";
  }
}

const TAIL_LINES = 20;
const TAIL_LENGTH = 2000;

/** The end of a process's output, for an error's message. */
export class Tail {
  private text = "";

  add(lines: string): void {
    this.text += `${lines}\n`;
    if (this.text.length > 8 * TAIL_LENGTH) this.text = this.text.slice(-2 * TAIL_LENGTH);
  }

  /** Its last lines, indented. Empty if there were none. */
  toString(): string {
    const lines = this.text.trimEnd().split("\n").slice(-TAIL_LINES).join("\n");
    const end = lines.length > TAIL_LENGTH ? `…${lines.slice(-TAIL_LENGTH)}` : lines;
    return end && `  ${end.replaceAll("\n", "\n  ")}`;
  }
}

/** Sends all that this process writes to `process.stdout` and `process.stderr`, and so `console`, to `write`. */
export function captureOutput(write: (stream: Stream, chunk: string | Uint8Array) => void): void {
  for (const stream of ["stdout", "stderr"] as const) {
    process[stream].write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      const [encoding] = rest;
      const isEncoded = typeof chunk === "string" && typeof encoding === "string";
      write(stream, isEncoded ? Buffer.from(chunk, encoding as BufferEncoding) : chunk);
      const callback = rest.at(-1);
      if (typeof callback === "function") process.nextTick(callback);
      return true;
    };
  }
}
