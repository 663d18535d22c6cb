// The code that each task can reach, for the cache. Besides what it names, that is every top-level statement with an
// effect, since one may change what the task uses.
import { existsSync, realpathSync, statSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, relative, resolve } from "node:path";
import { hashOf } from "../../loader/cache.js";
import { hashFile } from "../../loader/file-hash.js";
import { isBare, isInstalled, packageOf } from "../../loader/paths.js";
import { findInPackage } from "../../loader/resolve.js";
import { BUILT_IN_TASKS, OTHER_TASKS, type Reach, type Reaches } from "../../protocol/cache.js";
import { show } from "../../protocol/units.js";
import { type FileTracer, NAMED } from "./file-tracer.js";
import { dependenciesOf, findPackage, packageFolderOf } from "./packages.js";
import type { ShipRequest } from "./ship-request.js";
import { type ModuleParts, partsOf, type Statement } from "./statements.js";

const MOST_PARTS = 100;

type Parts = Reach["parts"];

/** What one task reaches. */
class Walk {
  readonly statements = new Set<Statement>();
  /** By module, the imports and exports that were followed. */
  readonly links = new Map<string, Set<string>>();
  readonly files = new Set<string>();
  readonly packages = new Set<string>();
  /** In the order in which they are first imported. */
  readonly loaded = new Set<string>();
  private readonly pending: (() => void)[] = [];
  private widest: Statement["reaches"] = null;

  constructor(
    private readonly trace: FileTracer,
    private readonly modules: Map<string, ModuleParts>,
  ) {}

  run(entries: string[], task: string | undefined): this {
    for (const entry of entries) this.load(entry);
    for (const [path, { statements }] of this.modules)
      for (const statement of statements)
        if (task !== undefined && statement.tasks.includes(task)) this.take(path, statement);
    // A stack of calls would be as deep as the program is large.
    for (const step of this.pending) step();
    return this;
  }

  /** The real path of a module or a file of the project. A package is taken at once. */
  private resolve(importer: string, specifier: string, isUsed: boolean): string | undefined {
    const own = this.trace.modules.get(importer)?.imports[specifier];
    if (own !== undefined) return resolve(dirname(importer), own);
    if (isBuiltin(specifier) || packageOf(specifier) === "heddle") return undefined;
    const folder = isBare(specifier) ? findPackage(specifier, dirname(importer)) : undefined;
    const found = folder && isInstalled(realpathSync(folder)) ? folder : findInPackage(specifier, importer, "import");
    const real = found && realpathSync(found);
    if (!real || !isInstalled(real)) return real;
    if (isUsed) this.takePackage(packageFolderOf(real));
    return undefined;
  }

  private takePackage(folder: string): void {
    const found = this.trace.packages.get(folder);
    if (!found || this.packages.has(folder)) return;
    this.packages.add(folder);
    for (const name of dependenciesOf(found, new Set())) {
      const dependency = findPackage(name, folder);
      if (dependency && isInstalled(realpathSync(dependency))) this.takePackage(realpathSync(dependency));
      else if (dependency) this.pending.push(() => this.follow(`${folder}/package.json`, name, "*"));
    }
  }

  private load(path: string | undefined): void {
    const parts = path && !this.loaded.has(path) && this.modules.get(path);
    if (!parts) return;
    this.loaded.add(path);
    for (const [specifier, isBare] of parts.requests) this.load(this.resolve(path, specifier, isBare));
    for (const statement of parts.statements) if (statement.hasEffect) this.take(path, statement);
  }

  private take(path: string, statement: Statement): void {
    if (this.statements.has(statement)) return;
    this.statements.add(statement);
    this.pending.push(() => {
      this.load(path);
      for (const name of statement.uses) this.use(path, name);
      for (const specifier of statement.loads) this.follow(path, specifier, "*");
      if (statement.reaches && statement.reaches !== this.widest && this.widest !== "anything")
        this.widen(statement.reaches);
    });
  }

  private widen(reaches: "files" | "anything"): void {
    const { selection, packages } = this.trace;
    this.widest = reaches;
    for (const path of selection.files.keys()) {
      // A module that nothing imports may be a thread's.
      if (reaches === "anything" || !this.loaded.has(path)) this.exported(path, "*");
    }
    if (reaches === "files") return;
    for (const [path, { statements }] of this.modules) for (const statement of statements) this.take(path, statement);
    for (const folder of packages.keys()) this.packages.add(folder);
  }

  private link(path: string, text: string): boolean {
    const links = this.links.get(path) ?? new Set();
    this.links.set(path, links);
    return links.size < links.add(text).size;
  }

  private use(path: string, name: string): void {
    const { statements, imports } = this.modules.get(path) as ModuleParts;
    for (const statement of statements) if (statement.declares.includes(name)) this.take(path, statement);
    for (const [local, specifier, imported] of imports)
      if (local === name && this.link(path, `${local} is ${imported} of ${specifier}`))
        this.follow(path, specifier, imported);
  }

  private follow(importer: string, specifier: string, name: string): void {
    const path = this.resolve(importer, specifier, true);
    if (path) this.exported(path, name);
  }

  private exported(path: string, name: string): void {
    const parts = this.modules.get(path);
    if (!parts) return void this.files.add(path);
    this.load(path);
    const named = parts.exports.filter(([exported]) => exported === name || name === "*");
    for (const [exported, local, specifier] of named.length > 0
      ? named
      : parts.exports.filter(([each]) => each === "*")) {
      const inner = exported === "*" ? name : local;
      if (!this.link(path, `${exported} gives ${inner} of ${specifier}`)) continue;
      if (specifier === null) this.use(path, local);
      else this.follow(path, specifier, inner);
    }
  }
}

function partsOfCode(
  { loaded, statements, links }: Walk,
  modules: Map<string, ModuleParts>,
  nameOf: (path: string) => string,
): Parts {
  return [...loaded].flatMap((path): Parts => {
    const reached = (modules.get(path) as ModuleParts).statements.filter((each) => statements.has(each));
    const name = nameOf(path);
    const named = reached.filter(({ declares, tasks }) => declares.length + tasks.length > 0);
    const rest = [
      reached.filter((each) => !named.includes(each)).map(({ hash }) => hash),
      [...(links.get(path) ?? [])].sort(),
    ];
    // The order counts only where something has an effect on the way.
    const order = reached.some(({ hasEffect, uses }) => hasEffect && uses.length > 0)
      ? reached.map(({ declares }) => declares[0])
      : [];
    return [
      ...named.map(({ declares, tasks, hash }): Parts[number] => [`${show(declares[0] ?? tasks[0])} in ${name}`, hash]),
      ...(rest.flat().length + order.length > 0
        ? [[`the top level of ${name}`, hashOf([rest, order])] as Parts[number]]
        : []),
    ];
  });
}

/** An embedded cluster's executors have the driver's variables and its working directory. */
function partsOfMachine({ statements }: Walk, cwd: string): Parts {
  const all = [...statements];
  const names = all.some(({ readsEnv }) => readsEnv) ? [...new Set(all.flatMap(({ words }) => words))].sort() : [];
  const isFile = (name: string): boolean => existsSync(resolve(cwd, name)) && statSync(resolve(cwd, name)).isFile();
  return [
    ...names.flatMap((name): Parts =>
      name in process.env ? [[`the variable ${name}`, hashOf(process.env[name])]] : [],
    ),
    ...all
      .flatMap(({ opens }) => opens.filter(isFile))
      .map((name): Parts[number] => [`the file ${name}`, hashFile(resolve(cwd, name))]),
  ];
}

/** `archives` are the hashes of those in `runtimeEnv.files`, and null for code that is loaded in place. */
export async function reachesOf(
  trace: FileTracer,
  entries: string[],
  { environment: { env, packages, lock }, cwd }: ShipRequest,
  archives: string[] | null,
): Promise<Reaches> {
  const modules = new Map<string, ModuleParts>();
  for (const path of trace.modules.keys()) modules.set(path, await partsOf(path, trace.textOf(path)));
  const named = [...trace.selection.files].flatMap(([path, { by }]) => (by === NAMED ? path : []));
  const environment: Parts = [["runtimeEnv", hashOf([env, packages, lock ?? null, archives ?? []])]];
  const partOfFile = (path: string, from: string): Parts[number] => [
    `the file ${relative(from, path)}`,
    hashFile(path),
  ];
  environment.push(...named.map((path) => partOfFile(path, cwd)));

  const reachOf = (task: string | undefined, module: string, hasParts: boolean): Reach => {
    const walk = new Walk(trace, modules).run(entries, task);
    const folder = dirname(module);
    const installed = [...walk.packages].flatMap((each) => trace.packages.get(each) ?? []);
    const parts: Parts = [
      ...partsOfCode(walk, modules, (path) => relative(folder, path)),
      ...[...walk.files].sort().map((path) => partOfFile(path, folder)),
      // What is compiled for one platform has its parent's version.
      ...installed
        .filter(({ json }) => json.cpu === undefined)
        .map(({ json, portableHash }): Parts[number] => [`the package ${json.name}`, portableHash])
        .sort(),
      ...(archives ? [] : partsOfMachine(walk, cwd)),
      ...environment,
    ];
    return { hash: hashOf(parts), parts: hasParts ? parts.slice(0, MOST_PARTS) : [] };
  };
  const declaring = [...modules].flatMap(([path, { statements }]) =>
    statements.flatMap((each) => each.tasks.map((task) => ({ task, path, each }))),
  );
  return [
    [BUILT_IN_TASKS, { hash: hashOf(environment), parts: environment.slice(0, MOST_PARTS) }],
    [OTHER_TASKS, reachOf(undefined, entries[0] ?? cwd, true)],
    ...declaring.map(({ task, path, each }): Reaches[number] => [task, reachOf(task, path, each.hasCache)]),
  ];
}
