// What a module refers to, by @vercel/nft's reading of its expressions. The answer depends on the module's text alone.
import type { Stats } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import type * as Nft from "@vercel/nft";
import type * as Acorn from "acorn";
import { hashOf, readCached, writeCached } from "../../loader/cache.js";
import { compilerVersion, optionsOf, transform } from "../../loader/compile.js";
import { isBare, isWithin } from "../../loader/paths.js";
import { UsageError } from "../../protocol/errors.js";
import { heddleVersion } from "../../support/package.js";
import { specifiersIn, WILDCARD } from "./references.js";
import { LENIENT } from "./syntax.js";

// nft is shown made-up folders, which tell where each path that it finds has started.
const [MODULE, IMPORTED, CWD] = ["/heddle-module", "/heddle-imported", "/heddle-cwd"];
const ANY_FOLDER = { isFile: () => false, isDirectory: () => true } as Stats;

const IMPORTS_MAIN = /\bmain\b[^;]*["']heddle["']/;
const COMPUTED_IMPORT = /\b(import|require|require\.resolve|meta\.resolve)\((?!["'][^"']*["']\))/;
const COMPUTED_URL = /\bnew URL\((?!["'`])[^\n]*, import\.meta\.url\)/;
const LISTS_FOLDER = /\b(readdir|opendir)(Sync)?\((?!["'`]|process\.cwd)/;
const GLOBS_IN_FOLDER = /\bcwd: (?!process\.cwd)/;
const FILE_NAME = /^[^*]*[^./*]\.\w+$/;
const FOLDER_CONSTANT = /root|dir|path|folder|base/i;
/** How pino names the package of a transport. */
const TRANSPORT = /\btarget: "([^"]+)"/g;

interface Analysis {
  specifiers: string[];
  /** Strings that a computed import may be given. They count only if they name a module or a dependency. */
  candidates: string[];
  /** Absolute paths of files and folders, which may have wildcards. */
  patterns: string[];
  /** Its own folder and those above it, as far as it computes them. It may export them. */
  roots: string[];
  /** Patterns that start from a folder that it imports. */
  belowImported: string[];
}

/** The function of `main` never runs in an executor, so the files that it reads stay here. */
function withoutMain(code: string, { body }: Acorn.Program): string {
  if (!IMPORTS_MAIN.test(code)) return code;
  for (const statement of body) {
    const expression = statement.type === "ExpressionStatement" ? statement.expression : undefined;
    const call = expression && "argument" in expression ? expression.argument : expression;
    if (call?.type !== "CallExpression" || call.callee.type !== "Identifier" || call.callee.name !== "main") continue;
    const [fn] = call.arguments;
    if (fn?.type.endsWith("FunctionExpression")) return `${code.slice(0, fn.start)}0${code.slice(fn.end)}`;
  }
  return code;
}

/** Gives a value to each import that is named like a folder. `specifiersIn` still finds the imports themselves. */
function withImportedFolders(code: string, { body }: Acorn.Program): string {
  return body.reduceRight((text, statement) => {
    if (statement.type !== "ImportDeclaration" || isBuiltin(`${statement.source.value}`)) return text;
    const names = statement.specifiers.map(({ local }) => local.name).filter((name) => FOLDER_CONSTANT.test(name));
    const constants = names.map((name) => `const ${name} = "${IMPORTED}";`).join("");
    return constants ? text.slice(0, statement.start) + constants + text.slice(statement.end) : text;
  }, code);
}

/** Its hooks note what it asks for, and let it follow nothing. */
async function askNft(path: string, code: string): Promise<{ specifiers: string[]; paths: string[] }> {
  const { nodeFileTrace } = createRequire(import.meta.url)("#vendor/vercel-nft.cjs") as typeof Nft;
  const id = MODULE + path;
  const found = { specifiers: [] as string[], paths: [] as string[] };
  await nodeFileTrace([id], {
    base: "/",
    processCwd: CWD,
    mixedModules: true,
    readFile: async (file) => (file === id ? code : null),
    readlink: async () => null,
    stat: async () => ANY_FOLDER,
    async resolve(specifier) {
      if (isWithin(MODULE, specifier)) found.paths.push(specifier);
      else if (!specifier.startsWith("/")) found.specifiers.push(specifier);
      return [];
    },
    ignore: (relative) => found.paths.push(`/${relative}`) > 0,
  });
  return found;
}

/** With `isDeep`, `**` also reaches into the folders below a module's own. */
function patternsOf(glob: string, isDeep: boolean): string[] {
  const [, before, choices, after] = /^(.*?)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(glob) ?? [];
  if (choices) return choices.split(",").flatMap((choice) => patternsOf(before + choice + after, isDeep));
  const plain = glob.replace(/\?\([^/]*\)$/, "");
  const forms = isDeep ? [plain.replaceAll("**/", ""), plain] : [plain.replaceAll("**/", "")];
  return forms.map((form) => form.replace(/\*+/g, WILDCARD));
}

async function read(path: string, source: string): Promise<Analysis> {
  const { parse } = await import("acorn");
  const tokens: (Acorn.Token & { value?: string })[] = [];
  const whole = transform(path, source, { legalComments: "none" });
  const code = withoutMain(whole, parse(whole, LENIENT));
  const program = parse(code, { ...LENIENT, onToken: tokens });
  const texts = tokens.flatMap(({ type, value = "" }) => (type.label === "string" ? value : []));
  const strings = [...new Set(texts)].filter((text) => /^[^\s/][^\n\0]{0,254}$/.test(text));
  const { specifiers, paths } = await askNft(path, withImportedFolders(code, program));

  const startingAt = (folder: string): string[] =>
    paths.filter((each) => each.startsWith(`${folder}/`)).map((each) => each.slice(folder.length));
  const expand = (each: string): string[] => (each.includes("*") ? patternsOf(each, code.includes("**/")) : [each]);
  const folderOf = (pattern: string): string => join(pattern.replaceAll(WILDCARD, ""), ".");
  // Taken as they are, `__dirname` and `join(__dirname, name)` would be the whole project.
  const vague = startingAt(MODULE).filter((each) => each !== path && isWithin(folderOf(each), path));
  const roots = [...new Set(vague.map(folderOf))];
  const computed = vague.filter((each) => each.includes(WILDCARD)).map(folderOf);
  if (COMPUTED_URL.test(code)) computed.push(dirname(path));
  const below = (folders: string[], names: string[]): string[] =>
    folders.flatMap((folder) => names.map((name) => join(folder, name)));
  const patterns = [
    ...startingAt(MODULE).filter((each) => !vague.includes(each)),
    // What such a path is given is mostly spelled out nearby.
    ...below(
      computed,
      strings.filter((text) => FILE_NAME.test(text)),
    ),
    ...(GLOBS_IN_FOLDER.test(code)
      ? below(
          roots,
          strings.filter((text) => /\*.*[./]|\/\*/.test(text)),
        )
      : []),
    ...(LISTS_FOLDER.test(code) && computed.includes(dirname(path)) ? [join(dirname(path), "*")] : []),
  ];
  const transports = Array.from(code.matchAll(TRANSPORT), ([, name]) => name as string);
  return {
    specifiers: [...new Set([...specifiers, ...specifiersIn(code), ...transports.filter(isBare)])],
    candidates: COMPUTED_IMPORT.test(code) ? strings : [],
    patterns: [...new Set(patterns.flatMap(expand))],
    roots,
    belowImported: startingAt(IMPORTED)
      .filter((each) => folderOf(each) !== "/")
      .flatMap(expand),
  };
}

export async function analyze(path: string, source: string): Promise<Analysis> {
  const key = hashOf(["analysis 4", heddleVersion(), compilerVersion(), path, source, optionsOf(path)]);
  try {
    return readCached<Analysis>(key) ?? writeCached(key, await read(path, source));
  } catch (error) {
    // A file that does not parse may never be imported. If it is, its importer is told where the fault is.
    if (!(error instanceof UsageError || error instanceof SyntaxError)) throw error;
    return { specifiers: specifiersIn(source), candidates: [], patterns: [], roots: [], belowImported: [] };
  }
}
