import { parseText } from "../../protocol/checks.js";

export function parseId(what: string): (text: string) => string {
  return (text) => parseText(text, what, 1024);
}
