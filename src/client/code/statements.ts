// A module as its top-level statements, each with a hash that comments, types and layout do not change.
import type { AnyNode, Identifier, Literal, Program } from "acorn";
import { hashOf, readCached, writeCached } from "../../loader/cache.js";
import { compilerVersion, optionsOf, transform } from "../../loader/compile.js";
import { UsageError } from "../../protocol/errors.js";
import { heddleVersion } from "../../support/package.js";
import { specifiersIn } from "./references.js";
import {
  boundIn,
  calleeOf,
  childrenOf,
  declaredBy,
  declaredName,
  hasEffect,
  keyOf,
  LENIENT,
  partsGiving,
  textOf,
} from "./syntax.js";

const OPENS_FILE = /^(readFile|open)(Sync)?$|^createReadStream$/;
const VARIABLE = /\b[A-Z][A-Z\d_]+\b/g;

export interface Statement {
  hash: string;
  declares: string[];
  /** The names that it takes from outside itself. */
  uses: string[];
  /** The tasks that it declares, and whether one of them has the option `cache`. */
  tasks: string[];
  hasCache: boolean;
  hasEffect: boolean;
  /** What it loads with `require` or `import()`, and the files that it opens by name. */
  loads: string[];
  opens: string[];
  /** It knows its module's place, and so may read `files` beside it; or it may run `anything`. */
  reaches: "files" | "anything" | null;
  /** What may be the names of environment variables. */
  words: string[];
  readsEnv: boolean;
}

export interface ModuleParts {
  statements: Statement[];
  /** In their order. One that `isBare` is there for its effects. */
  requests: [specifier: string, isBare: boolean][];
  /** `*` stands for all names. */
  imports: [local: string, specifier: string, imported: string][];
  exports: [exported: string, local: string, specifier: string | null][];
}

const nameOf = (node: Identifier | Literal): string => (node.type === "Identifier" ? node.name : `${node.value}`);

function emptyStatement(hash: string, hasEffect: boolean): Statement {
  const lists = { declares: [], uses: [], tasks: [], loads: [], opens: [], words: [] };
  return { hash, hasEffect, ...lists, hasCache: false, reaches: null, readsEnv: false };
}

/** The options that count as code, also for a task's callers. More CPUs or retries should rerun nothing. */
function bearingOnResults(options: AnyNode): AnyNode[] {
  return partsGiving(options, ["input", "returns", "target", "cache"]).flatMap((part) =>
    part.type === "Property" && keyOf(part) === "cache" ? partsGiving(part.value, ["version"]) : part,
  );
}

/** `main` is what the module calls heddle's. */
function readStatement(code: string, top: AnyNode, main: string | undefined, own: Set<string>): Statement {
  const found = emptyStatement("", hasEffect(top, own));
  const uses = new Set<string>();
  const replaced: [node: AnyNode, by: string][] = [];
  const noteLoad = (source: AnyNode | undefined): void => {
    const specifier = textOf(source);
    if (specifier === undefined) found.reaches = "anything";
    else found.loads.push(specifier);
  };
  const visit = (node: AnyNode, outer: string[]): void => {
    const bound = outer.concat(boundIn(node));
    const task = declaredName(node, own);
    let children = childrenOf(node);
    if (node.type === "Identifier" && !bound.includes(node.name)) uses.add(node.name);
    if (node.type === "MetaProperty" && node.meta.name === "import") found.reaches ??= "files";
    if (node.type === "ImportExpression") noteLoad(node.source);
    if (node.type === "CallExpression") {
      const [first, , options] = node.arguments;
      const callee = node.callee.type === "Identifier" && !bound.includes(node.callee.name) ? node.callee.name : "";
      // It never runs in an executor.
      if (callee === main) return void replaced.push([node, ""]);
      if (callee === "require") noteLoad(first);
      if (OPENS_FILE.test(calleeOf(node) ?? "")) found.opens.push(...[textOf(first) ?? []].flat());
      if (task !== undefined) found.tasks.push(task);
      if (task !== undefined && options && !hasEffect(options, own)) {
        found.hasCache ||= /cache/i.test(code.slice(options.start, options.end));
        const kept = bearingOnResults(options);
        replaced.push([options, kept.map(({ start, end }) => code.slice(start, end)).join()]);
        children = children.filter((child) => child !== options).concat(kept);
      }
    }
    for (const child of children) visit(child, bound);
  };
  visit(top, []);
  const text = replaced
    .sort(([a], [b]) => b.start - a.start)
    .reduce(
      (rest, [{ start, end }, by]) => rest.slice(0, start - top.start) + by + rest.slice(end - top.start),
      code.slice(top.start, top.end),
    );
  if (uses.has("__dirname") || uses.has("__filename")) found.reaches ??= "files";
  if (["eval", "Function", "createRequire"].some((name) => uses.has(name))) found.reaches = "anything";
  const words = [...new Set(text.match(VARIABLE))];
  // The last statement has no semicolon.
  return {
    ...found,
    hash: hashOf(text.replace(/;$/, "")),
    declares: declaredBy(top),
    uses: [...uses],
    words,
    readsEnv: /\benv\b/.test(text),
  };
}

function readProgram(code: string, { body }: Program): ModuleParts {
  const parts: ModuleParts = { statements: [], requests: [], imports: [], exports: [] };
  for (const node of body) {
    if (node.type !== "ImportDeclaration") continue;
    for (const each of node.specifiers) {
      const imported =
        each.type === "ImportSpecifier"
          ? nameOf(each.imported)
          : each.type === "ImportDefaultSpecifier"
            ? "default"
            : "*";
      parts.imports.push([each.local.name, `${node.source.value}`, imported]);
    }
  }
  const [main] = parts.imports.find(([, from, name]) => from === "heddle" && name === "main") ?? [];
  const own = new Set([
    ...parts.imports.flatMap(([local, from]) => (from === "heddle" ? [] : local)),
    ...body.flatMap((node) =>
      code.slice(node.start, node.end).endsWith('require("heddle");')
        ? []
        : declaredBy("declaration" in node ? node.declaration : node),
    ),
  ]);
  for (const node of body) {
    const from = "source" in node && node.source ? `${node.source.value}` : null;
    if (from !== null) parts.requests.push([from, node.type === "ImportDeclaration" && node.specifiers.length === 0]);
    if (node.type === "ExportAllDeclaration")
      parts.exports.push([node.exported ? nameOf(node.exported) : "*", "*", from]);
    if (node.type === "ExportNamedDeclaration")
      for (const { exported, local } of node.specifiers) parts.exports.push([nameOf(exported), nameOf(local), from]);
    const inner = "declaration" in node ? node.declaration : from === null && node;
    if (!inner) continue;
    const statement = readStatement(code, inner, main, own);
    if (node.type === "ExportDefaultDeclaration") statement.declares.push("default");
    if (inner !== node) {
      const names = node.type === "ExportDefaultDeclaration" ? ["default"] : statement.declares;
      for (const name of names) parts.exports.push([name, name, null]);
    }
    parts.statements.push(statement);
  }
  return parts;
}

export async function partsOf(path: string, source: string): Promise<ModuleParts> {
  const key = hashOf(["statements 4", heddleVersion(), compilerVersion(), path, source, optionsOf(path)]);
  const known = readCached<ModuleParts>(key);
  if (known) return known;
  const { parse } = await import("acorn");
  try {
    const code = transform(path, source, { legalComments: "none", minifyWhitespace: true });
    return writeCached(key, readProgram(code, parse(code, LENIENT)));
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof SyntaxError)) throw error;
    const whole: Statement = {
      ...emptyStatement(hashOf(source), true),
      loads: specifiersIn(source),
      reaches: "anything",
    };
    return { statements: [whole], requests: [], imports: [], exports: [] };
  }
}
