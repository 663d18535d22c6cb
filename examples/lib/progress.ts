const BAR_WIDTH = 20;
const LINES_IN_A_PIPE = 4;

/** Shows progress on stderr: one line that is redrawn on a terminal, and a few plain lines in a pipe. */
export function progressLine(label: string, total: number): (done: number) => void {
  const { stderr } = process;
  const steps = stderr.isTTY ? 100 : LINES_IN_A_PIPE;
  let shown = 0;
  return (done) => {
    const fraction = total > 0 ? done / total : 1;
    const step = Math.floor(fraction * steps);
    if (step <= shown) return;
    shown = step;
    const text = `${label} ${Math.floor(fraction * 100)}%`;
    const bar = "#".repeat(fraction * BAR_WIDTH).padEnd(BAR_WIDTH, "-");
    stderr.write(stderr.isTTY ? `\r[${bar}] ${text}${step === steps ? "\n" : ""}` : `${text}\n`);
  };
}
