// Shows something again whenever it changes, until Ctrl-C.
import type { Reader } from "../cluster/admin/lists.js";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { printable } from "../support/printable.js";
import { pause } from "../support/time.js";
import { untilStopped } from "./daemons/daemon.js";
import { canRedraw, CLEAR_BELOW, CLEAR_LINE, HOME, NO_WRAP, WRAP } from "./terminal.js";

const INTERVAL: Millis = 1000;
/** A long listing is asked for less often, so that it takes at most a fifth of the scheduler's time. */
const REST_PER_LOOK = 4;
const LONGEST_REST: Millis = 15_000;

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
  reader: Reader<Data>,
  render: (data: Data) => string,
  style: "frames" | "lines",
): Promise<void> {
  const isRedrawn = style === "frames" && canRedraw(process.stdout);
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
      await reader(follow).catch((error: unknown) => {
        if (last === undefined) throw error;
        draw(printable(`heddle: ${messageOf(error)} Trying again.`), console.error);
      });
      await pause(INTERVAL, stop);
    }
  });
}
