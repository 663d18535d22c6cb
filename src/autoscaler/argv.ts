// The commands that start and stop a node. No shell reads them.
import { UsageError } from "../protocol/errors.js";
import { show } from "../protocol/units.js";
import type { Argv } from "./node-types.js";

/** Each of these is a plain word, so it is safe even inside a script. */
type Facts = Record<"name" | "type" | "partition", string>;

const FLAGS = "{flags}";
/** A script's own `${name}` is left alone. */
const PLACEHOLDER = /(?<!\$)\{([a-z]+)\}/g;

export function checkArgv(argv: Argv, what: string): Argv {
  if (!argv[0]) throw new UsageError(`${what} has no program: name one, or leave it out.`);
  for (const word of argv) {
    if (word.includes("\0")) throw new UsageError(`${what} has a NUL character: remove it.`);
    for (const [found, name = ""] of word === FLAGS ? [] : word.matchAll(PLACEHOLDER)) {
      if (found === FLAGS) throw new UsageError(`${what}: ${FLAGS} stands for several arguments, so give it alone.`);
      if (!["name", "type", "partition"].includes(name))
        throw new UsageError(
          `${what} has the unknown placeholder ${found}: use {name}, {type}, {partition} or ${FLAGS}.`,
        );
    }
  }
  return argv;
}

/** A command on one line. */
export function splitArgv(text: string, what: string): Argv {
  const [special] = /["'`$|&;<>\\]/.exec(text) ?? [];
  if (!special) return checkArgv(text.trim().split(/\s+/), what);
  throw new UsageError(
    `${what} has ${show(special)}, but no shell reads it: put it in a script, or write a list of arguments in a file.`,
  );
}

export function fillArgv(argv: Argv, facts: Facts, flags: string[]): string[] {
  return argv.flatMap((word) =>
    word === FLAGS ? flags : word.replace(PLACEHOLDER, (_, name: keyof Facts) => facts[name]),
  );
}
