// Which of the user's modules declare what. Those are the ones that are shipped to executors.
import { isAbsolute, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { UsageError } from "../protocol/errors.js";
import { show } from "../protocol/units.js";

const OWN_FOLDER = fileURLToPath(new URL("..", import.meta.url));

/** In the order of their first declaration, each with whether it ran as an ES module. */
export const declaringModules = new Map<string, boolean>();

let mayRedeclare = false;

/** Each test may declare its own task of a name, and a test runner may load a module again. The latest counts. */
export function allowRedeclaring(): void {
  mayRedeclare = true;
}

function callSites(): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.prepareStackTrace = (_, sites) => sites;
  Error.stackTraceLimit = 50;
  try {
    return new Error().stack as unknown as NodeJS.CallSite[];
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** tsx names a CommonJS module that an ES module imports by a data URL, with the path in its query. */
function fileOf(script: string): string {
  if (script.startsWith("data:")) return new URL(script).searchParams.get("filePath")?.split("?")[0] ?? script;
  return script.startsWith("file:") ? fileURLToPath(script) : script;
}

/** The module whose top level is running, even if it calls through a helper of another module. */
function runningModule(): [file: string, isModule: boolean] | undefined {
  const files: [string, boolean][] = [];
  for (const site of callSites()) {
    const name = site.getFileName() ?? "";
    if (name.startsWith("node:") || site.isAsync()) break;
    const file = fileOf(name);
    if (isAbsolute(file) && !file.startsWith(OWN_FOLDER)) files.push([file, name.startsWith("file:")]);
  }
  // A test runner's own frames lie outside the module that it runs.
  return files.findLast(([file]) => !file.includes(`${sep}node_modules${sep}`)) ?? files.at(-1);
}

/** Has executors import the module whose top level is running, and gives its path. */
export function shipCallingModule(): string | undefined {
  const [module, isModule = false] = runningModule() ?? [];
  if (module) declaringModules.set(module, isModule);
  return module;
}

/** Things of one kind by name, each with the module that declares it. */
export class Declarations<Declared> {
  private readonly byName = new Map<string, { declared: Declared; module: string | undefined }>();

  constructor(private readonly kind: string) {}

  get(name: string): Declared | undefined {
    return this.byName.get(name)?.declared;
  }

  /** In the order of their declaration: all, or those of one module. */
  names(module?: string): string[] {
    return [...this.byName].filter(([, entry]) => !module || entry.module === module).map(([name]) => name);
  }

  /** Gives the declaring module. */
  add(name: string, declared: Declared): string | undefined {
    if (typeof name !== "string" || !/^\P{Cc}{1,200}$/u.test(name)) {
      throw new UsageError(`A ${this.kind}'s name must be text of 1 to 200 printable characters, not ${show(name)}.`);
    }
    const earlier = this.byName.get(name);
    if (earlier && !mayRedeclare) {
      const where = earlier.module ? ` (first in ${earlier.module})` : "";
      throw new UsageError(`The ${this.kind} ${show(name)} is declared twice${where}: give each a name of its own.`);
    }
    const module = shipCallingModule();
    this.byName.set(name, { declared, module });
    return module;
  }
}

/** The user's source line that called into heddle. Unlike call sites, a stack's text goes through source maps. */
export function callingLine(): string {
  const lines = new Error().stack?.split("\n").slice(1) ?? [];
  const own = [OWN_FOLDER, new URL("..", import.meta.url).href, "node:"];
  const line = lines.find((each) => !own.some((part) => each.includes(part)));
  return /\(?([^()]+:\d+):\d+\)?$/.exec(line?.replace(/^\s*at /, "") ?? "")?.[1] ?? "a shipped module";
}
