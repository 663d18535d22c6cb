// Reflection does not show private fields, so they are looked for in the class's source.
import jsTokens from "js-tokens";

const BLANKS = ["WhiteSpace", "LineTerminatorSequence", "MultiLineComment", "SingleLineComment"];
/** In a class's body, these come before a private name that is no field of its instances. */
const NOT_A_FIELD = ["static", ".", "?."];
/** A WeakMap by instance, which is also what compilers make of `#field` for older targets. */
const KEYED_BY_THIS =
  /(\. set|\b_*(privateAdd|classPrivateField(Set|InitSpec)|class_private_field_init)\d*) \)? ?\( this ,/;

/** Whether this constructor, apart from those that it extends, gives its instances state that only it can read. */
export function hasPrivateFields(source: string): boolean {
  if (!/#|\(\s*this\s*,/.test(source)) return false;
  const words = [...jsTokens(source)].filter(({ type }) => !BLANKS.includes(type));
  let depth = 0;
  for (const [index, { type, value }] of words.entries()) {
    if (type === "Punctuator") depth += value === "{" ? 1 : value === "}" ? -1 : 0;
    const [before = "", after] = [words[index - 1]?.value, words[index + 1]?.value];
    if (type === "PrivateIdentifier" && depth === 1 && !NOT_A_FIELD.includes(before) && after !== "(") return true;
  }
  return KEYED_BY_THIS.test(words.map(({ value }) => value).join(" "));
}
