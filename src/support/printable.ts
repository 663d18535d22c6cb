// Users' text must not steer the terminal.

const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** On one line. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (char) => (char < " " ? JSON.stringify(char).slice(1, -1) : escaped(char)));
}

/** Line breaks and tabs stay. */
export function printableLines(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, printable);
}

/** JSON lets the 8-bit controls through, which some terminals obey. */
export function printableJson(data: unknown, indent = 2): string {
  return JSON.stringify(data, null, indent).replace(/[\x7f-\x9f]/g, escaped);
}
