// Questions about a piece of JavaScript's syntax tree. In doubt, a name is used and a statement has an effect.
import type { AnyNode, CallExpression, Expression, Options, Pattern } from "acorn";

/** How acorn reads a file, which may be an ES module or CommonJS. */
export const LENIENT: Options = {
  ecmaVersion: "latest",
  allowReturnOutsideFunction: true,
  allowImportExportEverywhere: true,
  allowAwaitOutsideFunction: true,
};

const DECLARERS = new Set(["task", "workflow", "batch", "actor", "external", "variable"]);
const PURE_CALLEES = new Set(["Map", "Set", "RegExp", "URL", "Number", "String", "Boolean", "BigInt", "Symbol"]);
const PURE_ITSELF =
  /^(Literal|Identifier|Template|(Arrow)?FunctionE|FunctionD|Array|Object|Property|Spread|Unary|Binary|Logical|Conditional|Member|Chain|Meta|Class|Method|Variable|ExpressionS|Empty|Rest|AssignmentP|Private)/;

function isNode(value: unknown): value is AnyNode {
  return typeof (value as AnyNode | null)?.type === "string";
}

/** Without the names of fields, which refer to nothing. */
export function childrenOf(node: AnyNode): AnyNode[] {
  const isField = (key: string): boolean => (key === "key" || key === "property") && !Reflect.get(node, "computed");
  return Object.entries(node).flatMap(([key, value]) => (isField(key) ? [] : [value].flat().filter(isNode)));
}

export function textOf(node: AnyNode | undefined): string | undefined {
  return node?.type === "Literal" && typeof node.value === "string" ? node.value : undefined;
}

/** The parts of an object that may give it one of these fields: those that name one, and all that hide their names. */
export function partsGiving(node: AnyNode, names: string[]): AnyNode[] {
  if (node.type === "Literal") return [];
  if (node.type !== "ObjectExpression") return [node];
  return node.properties.filter((each) => [undefined, ...names].includes(keyOf(each)));
}

export function keyOf(node: AnyNode): string | undefined {
  if (node.type !== "Property") return undefined;
  return node.key.type === "Identifier" && !node.computed ? node.key.name : textOf(node.key);
}

export function calleeOf({ callee }: Pick<CallExpression, "callee">): string | undefined {
  const named = callee.type === "MemberExpression" && !callee.computed ? callee.property : callee;
  return named.type === "Identifier" ? named.name : undefined;
}

/** The name in a call such as `task("name", …)`. `own` are the names that the module has from elsewhere than heddle. */
export function declaredName(node: AnyNode, own: ReadonlySet<string>): string | undefined {
  const callee = node.type === "CallExpression" && node.callee.type === "Identifier" ? node.callee.name : "";
  const isDeclaring = node.type === "CallExpression" && DECLARERS.has(callee) && !own.has(callee);
  return isDeclaring ? textOf(node.arguments[0]) : undefined;
}

function namesIn(pattern: Pattern | Expression | null | undefined): string[] {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern.name];
    case "ObjectPattern":
      return pattern.properties.flatMap((each) => namesIn(each.type === "Property" ? each.value : each));
    case "ArrayPattern":
      return pattern.elements.flatMap(namesIn);
    case "RestElement":
      return namesIn(pattern.argument);
    case "AssignmentPattern":
      return namesIn(pattern.left);
    default:
      return [];
  }
}

export function declaredBy(node: AnyNode | null | undefined): string[] {
  if (node?.type === "VariableDeclaration") return node.declarations.flatMap(({ id }) => namesIn(id));
  return node?.type === "FunctionDeclaration" || node?.type === "ClassDeclaration" ? namesIn(node.id) : [];
}

/** The names that stand for something of its own in all of a node. */
export function boundIn(node: AnyNode): string[] {
  if ("params" in node) return node.params.flatMap(namesIn);
  if (node.type === "BlockStatement") return node.body.flatMap(declaredBy);
  if (node.type === "CatchClause") return namesIn(node.param);
  if (node.type === "ForStatement") return declaredBy(node.init);
  return node.type === "ForOfStatement" || node.type === "ForInStatement" ? declaredBy(node.left) : [];
}

/** Whether running it, but not the functions that it makes, could change anything else. */
export function hasEffect(node: AnyNode, own: ReadonlySet<string>): boolean {
  if ("params" in node) return false;
  if (node.type === "CallExpression" || node.type === "NewExpression") {
    const { callee } = node;
    const isPure =
      callee.type === "Identifier"
        ? PURE_CALLEES.has(callee.name) && !own.has(callee.name)
        : calleeOf(node) === "options";
    if (!isPure && declaredName(node, own) === undefined) return true;
  } else if (!PURE_ITSELF.test(node.type) || (node.type === "UnaryExpression" && node.operator === "delete")) {
    return true;
  }
  return childrenOf(node).some((child) => hasEffect(child, own));
}
