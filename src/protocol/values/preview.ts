// A value as a short text for operators, with what looks like a secret masked. It costs no more than the text is long.
import { types } from "node:util";
import { formatSize } from "../units.js";
import { bytesOf } from "./json.js";

const MASK = "[secret]";
const SECRET_NAME =
  /pass(word|wd|phrase)?$|secret|token$|authorization|(api|access|private)[-_]?key|cookie|credential|card[-_]?number|^cv[cv]$/i;
/** What comes before a secret in a text: an address's password, a header's credentials, or a parameter's value. */
const SECRET_IN_TEXT =
  /(:\/\/[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)|\b((?:Bearer|Basic) )[\w.~+/=-]{12,}|((?:password|secret|token|signature|api[-_]?key)=)[^\s&"']+/gi;

/** Stands in a value for a part that is only described, such as a large object. */
export class Described {
  constructor(readonly text: string) {}
}

export function maskText(text: string): string {
  return text.replace(SECRET_IN_TEXT, (_, address, header, name) => `${address ?? header ?? name}${MASK}`);
}

function isSecret(name: unknown): boolean {
  return typeof name === "string" && SECRET_NAME.test(name.slice(0, 200));
}

function* piecesOfEntries(entries: Iterable<[unknown, unknown]>, most: number): Generator<string> {
  let separator = "";
  yield "{";
  for (const [name, item] of entries) {
    yield separator;
    yield* piecesOf(name, most);
    yield ": ";
    yield* isSecret(name) ? [MASK] : piecesOf(item, most);
    separator = ", ";
  }
  yield "}";
}

function* piecesOf(value: unknown, most: number): Generator<string> {
  // A secret that the cut would go through has to be seen whole.
  if (typeof value === "string") return yield JSON.stringify(maskText(value.slice(0, most + 400)));
  if (typeof value !== "object" || value === null) return yield String(value);
  if (value instanceof Described) return yield `<${value.text}>`;
  const bytes = bytesOf(value);
  if (bytes) return yield `<${value.constructor.name} of ${formatSize(bytes.length)}>`;
  if (types.isDate(value)) return yield value.toJSON() ?? "Invalid Date";
  if (types.isNativeError(value) || types.isRegExp(value)) return yield* piecesOf(String(value), most);
  if (types.isMap(value)) return yield* piecesOfEntries(value, most);
  if (!Array.isArray(value) && !types.isSet(value)) return yield* piecesOfEntries(Object.entries(value), most);
  const isSecretPair = Array.isArray(value) && value.length === 2 && isSecret(value[0]) && !value[0].includes(" ");
  let index = 0;
  yield "[";
  for (const item of value) {
    if (index++ > 0) yield ", ";
    yield* isSecretPair && index === 2 ? [MASK] : piecesOf(item, most);
  }
  yield "]";
}

export function preview(value: unknown, most: number): string {
  let text = "";
  for (const piece of piecesOf(value, most)) if ((text += piece).length > most) return `${text.slice(0, most)}…`;
  return text;
}
