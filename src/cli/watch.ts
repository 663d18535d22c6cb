// Shows something again whenever it changes, until Ctrl-C.
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { printable } from "../support/printable.js";
import { pause } from "../support/time.js";
import { untilStopped } from "./daemon.js";

const INTERVAL: Millis = 1000;
/** A long listing is asked for less often, so that it takes at most a fifth of the scheduler's time. */
const REST_PER_LOOK = 4;
const LONGEST_REST: Millis = 15_000;
const [HOME, CLEAR_LINE, CLEAR_BELOW] = ["\x1b[H", "\x1b[K", "\x1b[J"];
/** Long lines are cut off by the terminal, which knows how wide each character is. */
const [NO_WRAP, WRAP] = ["\x1b[?7l", "\x1b[?7h"];

/** Keeps a connection while `use` runs, and gives it a function that looks once. */
export type Watchable<Data> = (use: (look: () => Promise<Data>) => Promise<void>) => Promise<void>;

/** What does not fit is left out, since lines that have scrolled away cannot be redrawn. */
function redraw(frame: string): void {
  const room = Math.max(2, (process.stdout.rows || 24) - 1);
  const lines = frame.split("\n");
  if (lines.length > room) lines.splice(room - 1, Infinity, `and ${lines.length - room + 1} more lines`);
  process.stdout.write(
    `${HOME}${NO_WRAP}${lines.map((line) => `${CLEAR_LINE}${line}\n`).join("")}${WRAP}${CLEAR_BELOW}`,
  );
}

/** `frames` are redrawn on a terminal; `lines` are for programs, and always appended. */
export function watch<Data>(
  source: Watchable<Data>,
  render: (data: Data) => string,
  style: "frames" | "lines",
): Promise<void> {
  const isRedrawn = style === "frames" && process.stdout.isTTY && process.env.TERM !== "dumb";
  let last: string | undefined;
  const draw = (frame: string, append: (text: string) => void): void => {
    if (isRedrawn) redraw(frame);
    else if (frame !== last) append(last === undefined || style === "lines" ? frame : `\n${frame}`);
    last = frame;
  };
  // The reader has gone, as in `… | head`.
  process.stdout.on("error", () => process.emit("SIGTERM"));
  return untilStopped(async (stop) => {
    const follow = async (look: () => Promise<Data>): Promise<void> => {
      while (!stop.aborted) {
        const start = performance.now();
        draw(render(await look()), console.log);
        await pause(Math.min(LONGEST_REST, Math.max(INTERVAL, REST_PER_LOOK * (performance.now() - start))), stop);
      }
    };
    while (!stop.aborted) {
      await source(follow).catch((error: unknown) => {
        if (last === undefined) throw error;
        draw(printable(`heddle: ${messageOf(error)} Trying again.`), console.error);
      });
      await pause(INTERVAL, stop);
    }
  });
}
