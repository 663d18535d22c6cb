// What V8's copy would lose of an object, judged once for each class.
import { types } from "node:util";
import { codecOf } from "./codecs.js";
import { hasPrivateFields } from "./private-fields.js";

/** `leaf` and `bytes` hold no other values. `instance` arrives as a plain object. */
type Kind = "plain" | "array" | "map" | "set" | "leaf" | "bytes" | "error" | "instance";

interface ClassFacts {
  kind: Kind;
  name: string;
  /** Why no instance can cross without a codec. It completes "is a Money, …". */
  loss?: string | undefined;
  /** Data on its prototypes, which an instance loses unless it has its own. */
  inherited: string[];
  /** An instance with no fields must then have its state out of sight. */
  hasMethods: boolean;
}

/** The built-in classes that V8 keeps. They go by name, since a test runner may have another realm's. */
const KEPT: [names: RegExp, kind: Kind][] = [
  [/^Array$/, "array"],
  [/^Map$/, "map"],
  [/^Set$/, "set"],
  [/^(Date|RegExp|Number|String|Boolean|BigInt|ArrayBuffer)$/, "leaf"],
  [/^(DataView|(Big)?(Int|Uint|Float)\d+(Clamped)?Array)$/, "bytes"],
];
/** A class that has one of these says that its value is something other than its fields. */
const CONVERSIONS = ["toJSON", "toString", "valueOf", Symbol.toPrimitive];

const known = new WeakMap<object, ClassFacts>();

function constructorOf(prototype: object): { name: string; source: string } | undefined {
  const Class: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  if (typeof Class !== "function") return undefined;
  return { name: String(Class.name), source: Function.prototype.toString.call(Class) };
}

/** The name of the class, if it is one of the language's own. */
export function nativeClassName(prototype: object): string | undefined {
  const { name, source = "" } = constructorOf(prototype) ?? {};
  return /^function \w*\(\) \{ \[native code\] \}$/.test(source) ? name : undefined;
}

/** The prototype and those above it, without `Object.prototype`. */
export function chainOf(prototype: object | null): object[] {
  if (prototype === null || nativeClassName(prototype) === "Object") return [];
  return [prototype, ...chainOf(Object.getPrototypeOf(prototype) as object | null)];
}

function keptKind(prototype: object): Kind | undefined {
  if (prototype === Buffer.prototype) return "bytes";
  const name = nativeClassName(prototype) ?? "";
  return KEPT.find(([names]) => names.test(name))?.[1];
}

function membersOf(prototype: object): [string, PropertyDescriptor][] {
  return Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(([key]) => key !== "constructor");
}

function lossIn(chain: object[]): string | undefined {
  const builtIn = chain.find((prototype) => keptKind(prototype) || nativeClassName(prototype) !== undefined);
  if (builtIn === chain[0]) return "whose state is inside Node.js";
  if (builtIn) return `which would lose what it adds to ${constructorOf(builtIn)?.name}`;
  for (const prototype of chain) {
    if (hasPrivateFields(constructorOf(prototype)?.source ?? "")) return "whose private fields would be lost";
    const getter = membersOf(prototype).find(([, { get }]) => get);
    if (getter) return `whose getter "${getter[0]}" would be lost`;
    const conversion = CONVERSIONS.find((key) => Object.hasOwn(prototype, key));
    if (conversion) return `whose ${String(conversion)}() would be lost`;
  }
  return undefined;
}

function judge(prototype: object): ClassFacts {
  const chain = chainOf(prototype);
  const tags = chain.map((each): unknown => Object.getOwnPropertyDescriptor(each, Symbol.toStringTag)?.value);
  const name = constructorOf(prototype)?.name || tags.find((tag) => typeof tag === "string") || "object";
  const isError = chain.some((each) => nativeClassName(each) === "Error");
  const kind = chain.length === 0 ? "plain" : isError ? "error" : keptKind(prototype);
  if (kind) return { kind, name, inherited: [], hasMethods: false };
  const members = chain.flatMap(membersOf);
  return {
    kind: "instance",
    name,
    loss: lossIn(chain),
    inherited: members.filter(([, { value }]) => value != null && typeof value !== "function").map(([key]) => key),
    hasMethods: chain.some((each) => Reflect.ownKeys(each).some((key) => key !== "constructor")),
  };
}

export function factsOf(prototype: object): ClassFacts {
  let facts = known.get(prototype);
  if (!facts) known.set(prototype, (facts = judge(prototype)));
  return facts;
}

function lossOfInstance(value: object, { loss, inherited, hasMethods }: ClassFacts): string | undefined {
  if (loss) return loss;
  const { length } = Object.keys(value);
  const [symbol] = Object.getOwnPropertySymbols(value);
  const names = Object.getOwnPropertyNames(value);
  const hidden = names.length > length ? names.find((key) => !Object.keys(value).includes(key)) : symbol;
  if (hidden !== undefined) return `whose hidden field "${String(hidden)}" would be lost`;
  const missing = inherited.find((key) => !Object.hasOwn(value, key));
  if (missing !== undefined) return `whose inherited field "${missing}" would be lost`;
  return length === 0 && hasMethods ? "which would arrive empty" : undefined;
}

/** Why an object that is not plain cannot cross as it is, and what to do. Undefined if it can. */
export function refusalOf(value: object, prototype: object, facts: ClassFacts): string | undefined {
  const { kind, name } = facts;
  if (kind === "map" || kind === "set" || kind === "leaf") {
    const added = Object.keys(value).find((key) => name !== "String" || !/^\d+$/.test(key));
    return added && `is a ${name}, whose added field "${added}" would be lost. Pass that beside it`;
  }
  const loss = kind === "instance" ? lossOfInstance(value, facts) : undefined;
  if (!loss) return undefined;
  if (types.isPromise(value)) return "is a promise. Await it first";
  const parents = chainOf(prototype).map(codecOf).find(Boolean);
  const aside = parents ? ` (the codec "${parents.name}" is for its parent class alone)` : "";
  return `is ${/^[aeio]/i.test(name) ? "an" : "a"} ${name}, ${loss}. Declare a codec() for its class${aside}, or pass its data instead`;
}
