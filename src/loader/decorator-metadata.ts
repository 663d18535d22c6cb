// `emitDecoratorMetadata`, which only TypeScript's own compiler knows. It sees one file, as under `isolatedModules`.
import { createRequire } from "node:module";
import { basename } from "node:path";
import type TS from "typescript";
import type { CompilerOptions } from "./tsconfig.js";

/**
 * Metadata names what a file imports as a type. An ES module would fail on an interface, which is no export, and on a
 * class of a circular import, which is not there yet. Both become `Object`, as they do in CommonJS.
 */
function tolerateTypes(ts: typeof TS, context: TS.TransformationContext, file: TS.SourceFile): TS.SourceFile {
  const make = context.factory;
  const isMetadata = (node: TS.Node): boolean =>
    ts.isCallExpression(node) && ts.isIdentifier(node.expression) && node.expression.text === "__metadata";

  const values = new Set<string>();
  const noteValues = (node: TS.Node): void => {
    if (ts.isIdentifier(node)) values.add(node.text);
    else if (!isMetadata(node) && !ts.isImportDeclaration(node)) ts.forEachChild(node, noteValues);
  };
  noteValues(file);

  const types = new Map<string, TS.Expression>();
  const statements = file.statements.flatMap((statement, index) => {
    if (!ts.isImportDeclaration(statement) || !statement.importClause) return [statement];
    const { name, namedBindings: named } = statement.importClause;
    if (named && !ts.isNamedImports(named)) return [statement];
    const namespace = make.createIdentifier(`__types${index}`);
    const isValue = (local: TS.Identifier, exported: string): boolean => {
      if (!values.has(local.text)) types.set(local.text, make.createElementAccessExpression(namespace, text(exported)));
      return values.has(local.text);
    };
    const text = (value: string): TS.StringLiteral => make.createStringLiteral(value);
    const importOf = (first: TS.Identifier | undefined, rest: TS.NamedImportBindings): TS.Statement =>
      make.createImportDeclaration(
        undefined,
        make.createImportClause(undefined, first, rest),
        moduleSpecifier,
        attributes,
      );
    const { moduleSpecifier, attributes } = statement;
    const before = types.size;
    const first = name && isValue(name, "default") ? name : undefined;
    const rest = named?.elements.filter((each) => isValue(each.name, (each.propertyName ?? each.name).text)) ?? [];
    if (types.size === before) return [statement];
    return [importOf(first, make.createNamedImports(rest)), importOf(undefined, make.createNamespaceImport(namespace))];
  });

  const rename = (node: TS.Node): TS.Node => {
    if (ts.isIdentifier(node)) return types.get(node.text) ?? node;
    if (!ts.isPropertyAccessExpression(node)) return ts.visitEachChild(node, rename, context);
    return make.updatePropertyAccessExpression(node, rename(node.expression) as TS.Expression, node.name);
  };
  const giving = (value: TS.Expression): TS.Block => make.createBlock([make.createReturnStatement(value)]);
  const guard = (node: TS.Node): TS.Node => {
    if (!ts.isConditionalExpression(node)) return ts.visitEachChild(node, guard, context);
    const otherwise = make.createCatchClause(undefined, giving(make.createIdentifier("Object")));
    return make.createImmediatelyInvokedArrowFunction([
      make.createTryStatement(giving(rename(node) as TS.Expression), otherwise, undefined),
    ]);
  };
  const visit = (node: TS.Node): TS.Node => ts.visitEachChild(node, isMetadata(node) ? guard : visit, context);
  return visit(make.updateSourceFile(file, statements)) as TS.SourceFile;
}

/** Gives the newest JavaScript, with a source map. */
export function withDecoratorMetadata(path: string, source: string, options: CompilerOptions): string {
  const ts = createRequire(import.meta.url)("#vendor/typescript.cjs") as typeof TS;
  return ts.transpileModule(source, {
    fileName: basename(path).replace(/\.[cm]ts$/, ".ts"),
    transformers: { after: [(context) => (file) => tolerateTypes(ts, context, file)] },
    compilerOptions: {
      target: ts.ScriptTarget.ESNext,
      module: ts.ModuleKind.Preserve,
      jsx: ts.JsxEmit.Preserve,
      inlineSourceMap: true,
      experimentalDecorators: true,
      emitDecoratorMetadata: true,
      strictNullChecks: options.strictNullChecks ?? false,
      verbatimModuleSyntax: options.verbatimModuleSyntax ?? false,
      // A newer target has set it already.
      useDefineForClassFields: options.useDefineForClassFields ?? options.target === undefined,
    },
  }).outputText;
}
