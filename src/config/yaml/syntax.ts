// From text to the yaml package's tree, or to the first syntax error with its line and a remedy.
import { type Document, isScalar, Lexer, type LineCounter, parseAllDocuments, type ParsedNode } from "yaml";
import type { Bounds } from "./bounds.js";
import type { Reporter } from "./reporter.js";

/** The deepest queue that a path allows takes about 70 levels. */
export const DEEPEST = 100;
export const TOO_DEEP = `the YAML is nested more than ${DEEPEST} levels deep. Flatten it.`;

/** The package has no limit of its own, and bytes say little: 400 KB of `a,` take it 1.3 s of CPU time. */
function checkLength(text: string, bounds: Bounds, at: Reporter): void {
  let [count, depth, line] = [0, 0, 1];
  for (const lexeme of new Lexer().lex(text)) {
    // Each escape may be an error, which takes as much memory as a value.
    count += lexeme.includes("\\") ? lexeme.split("\\").length : 1;
    if (lexeme.includes("\n")) line += lexeme.split("\n").length - 1;
    if (lexeme === "[" || lexeme === "{") depth++;
    if (depth > 0 && (lexeme === "]" || lexeme === "}")) depth--;
    if (depth > DEEPEST) at.refuse({ line }, TOO_DEEP);
    if (count > bounds.lexemes) at.refuse({ line }, `the file holds too many values. ${bounds.ifTooMany}`);
  }
}

function documentsOf(text: string, lines: LineCounter, at: Reporter): Document.Parsed[] {
  const { stackTraceLimit } = Error;
  // The package makes an Error of every fault. With their stacks, a megabyte of commas takes 20 s.
  Error.stackTraceLimit = 0;
  try {
    // Its own check for repeated keys takes quadratic time.
    const options = { schema: "failsafe", resolveKnownTags: false, merge: false, uniqueKeys: false };
    return parseAllDocuments(text, { ...options, lineCounter: lines, prettyErrors: false });
  } catch (error) {
    if (error instanceof RangeError) at.refuse({ line: lines.lineStarts.length }, TOO_DEEP);
    throw error;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function remedyFor(code: string, text: string, lines: LineCounter, line: number): string {
  if (code === "BAD_ALIAS") return 'Put a lone * in quotes: "*".';
  if (text.startsWith("```")) return "Remove the ``` lines around it.";
  // An unquoted * may show only on the next line.
  const near = text.slice(lines.lineStarts[line - 2], lines.lineStarts[line]);
  if (/^ *\*\S*:/m.test(near)) return 'Put a key that starts with * in quotes: "*/*".';
  // Text that is copied from a web page has these, and no editor shows them.
  const unseen = /(?:^ *|[:-])\u00a0/m.exec(text);
  if (unseen) return `Replace the no-break space on line ${lines.linePos(unseen.index).line} with a plain one.`;
  return code === "TAB_AS_INDENT" ? "Indent with spaces." : "Check the indentation, brackets and quotes.";
}

export function parseYaml(text: string, lines: LineCounter, bounds: Bounds, at: Reporter): ParsedNode | null {
  checkLength(text, bounds, at);
  const documents = documentsOf(text, lines, at);
  const [first, second] = documents;
  // Without a document, the list itself has the errors.
  const [error] = first ? first.errors.concat(second?.errors ?? []) : (documents as unknown as Document).errors;
  if (error) {
    const place = lines.linePos(error.pos[0]);
    if (error.code === "RESOURCE_EXHAUSTION") at.refuse(place, TOO_DEEP);
    const remedy = remedyFor(error.code, text, lines, place.line);
    at.refuse(place, `this is not valid YAML (${error.message.slice(0, 120)}). ${remedy}`);
  }
  if (second && !(isScalar(second.contents) && second.contents.source === "")) {
    at.warn(lines.linePos(second.range[0]), "only the first YAML document is read. Move the rest into it.");
  }
  return first?.contents ?? null;
}
