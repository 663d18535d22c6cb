// Runs the yaml package stage by stage, to stop it before it has spent time or stack on a bomb.
import { Composer, type CST, isScalar, Lexer, type LineCounter, type ParsedNode, Parser } from "yaml";
import type { Bounds } from "./bounds.js";
import type { Reporter } from "./reporter.js";

/** The deepest queue that a path allows takes about 70 levels. */
export const DEEPEST = 100;
export const TOO_DEEP = `the YAML is nested more than ${DEEPEST} levels deep. Flatten it.`;

type Source = number | number[] | { offset: number };

/** Lexing is much cheaper than parsing, so it is finished first. */
function lexemesOf(text: string, bounds: Bounds, at: Reporter): string[] {
  const lexemes: string[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    if (lexemes.push(lexeme) <= bounds.lexemes) continue;
    const line = lexemes.join("").split("\n").length;
    at.refuse({ line }, `the file holds too many values. ${bounds.ifTooMany}`);
  }
  return lexemes;
}

function* tokensOf(text: string, lines: LineCounter, bounds: Bounds, at: Reporter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of lexemesOf(text, bounds, at)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === "error") return;
    }
    if (parser.stack.length > DEEPEST) at.refuse(lines.linePos(parser.offset), TOO_DEEP);
  }
  yield* parser.end();
}

function offsetOf(source: Source): number {
  if (typeof source === "number") return source;
  return Array.isArray(source) ? (source[0] ?? 0) : source.offset;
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
  let fault: [offset: number, code: string, message: string] | undefined;
  // The package's own check for repeated keys takes quadratic time.
  const composer = new Composer({ schema: "failsafe", resolveKnownTags: false, merge: false, uniqueKeys: false });
  // Its own handler makes an Error of every fault, which takes 20 s for a megabyte of commas.
  Object.assign(composer, {
    onError(source: Source, code: string, message: string, isWarning?: boolean): void {
      if (!isWarning) fault ??= [offsetOf(source), code, message];
    },
  });
  const [first, second] = composer.compose(tokensOf(text, lines, bounds, at), true, text.length);
  const error = first?.errors[0];
  fault ??= error && [error.pos[0], error.code, error.message];
  if (fault) {
    const [offset, code, message] = fault;
    const place = lines.linePos(offset);
    const remedy = remedyFor(code, text, lines, place.line);
    at.refuse(place, `this is not valid YAML (${message.slice(0, 120)}). ${remedy}`);
  }
  if (second && !(isScalar(second.contents) && second.contents.source === "")) {
    at.warn(lines.linePos(second.range[0]), "only the first YAML document is read. Move the rest into it.");
  }
  return first?.contents ?? null;
}
