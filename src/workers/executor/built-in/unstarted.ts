// Says why a program did not start. The system has one code for a missing program and for a missing interpreter.
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, resolve } from "node:path";
import { show } from "../../../protocol/units.js";
import { safely } from "../../../protocol/errors.js";
import { piecesNow } from "../../../support/files.js";

const HEAD_BYTES = 256;

interface Place {
  cwd: string;
  /** The value of `PATH`. */
  path: string | undefined;
  node: string;
}

function firstLineOf(file: string): string | undefined {
  const [head] = piecesNow(file);
  return head?.toString("utf8", 0, HEAD_BYTES).split("\n")[0];
}

function whyMissing(command: string, { cwd, path = "", node }: Place): string {
  const where = `on node ${show(node)}`;
  const folders = command.includes("/") ? [""] : path.split(delimiter);
  const found = folders.map((folder) => resolve(cwd, folder, command)).find((file) => existsSync(file));
  if (found) {
    const line = safely(() => firstLineOf(found)) ?? "";
    if (!line.startsWith("#!")) return `needs a loader that is not ${where}: build it for that machine`;
    if (line.endsWith("\r")) return "has Windows line endings (CRLF): save it with LF";
    return `needs the interpreter ${show(line.slice(2).trim())}, which is not ${where}: install it, or change the first line`;
  }
  if (/\s/.test(command) && !isAbsolute(command))
    return `is not ${where}: no shell splits it, so give each argument as an item of "argv"`;
  if (command.includes("/") && !isAbsolute(command)) return `is not in its folder: add it to "inputs"`;
  return `is not ${where}: install it there, or give its path`;
}

/** Completes "The program …". `code` is the system's error. */
export function whyUnstarted(command: string, code: string, place: Place): string {
  if (code === "ENOENT") return whyMissing(command, place);
  const problem = `cannot be started on node ${show(place.node)} (${code})`;
  if (code === "EACCES") return `${problem}: give it a run bit, or put its interpreter first in "argv"`;
  return code === "E2BIG" ? `${problem}: pass long arguments as "inputs" or "stdin"` : problem;
}
