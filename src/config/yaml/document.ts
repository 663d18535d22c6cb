// From YAML to a plain tree with lines, its aliases and merge keys resolved. Bombs of aliases end here.
import { type Alias, isAlias, isMap, isScalar, LineCounter, type ParsedNode, type YAMLMap } from "yaml";
import type { Bounds } from "./bounds.js";
import { type Located, quote, type Reporter } from "./reporter.js";
import { DEEPEST, parseYaml, TOO_DEEP } from "./syntax.js";

/** Scalars stay text, because the key decides what they mean: a queue may be named `no` or `007`. */
export type Value = Located &
  (
    | { kind: "empty" }
    | { kind: "text"; text: string }
    | { kind: "list"; items: Value[] }
    | { kind: "map"; entries: Map<string, Value> }
  );

/** Long text counts as many values, or aliases could repeat a megabyte. */
const CHARACTERS_PER_VALUE = 32;
const NULL = /^(|~|null|Null|NULL)$/;

interface Anchor {
  value: Value;
  size: number;
  height: number;
}

/** An alias shares its anchor's value, and is only counted as if it were written out. */
class TreeBuilder {
  /** Null while the anchor's own value is being read. */
  private readonly anchors = new Map<string, Anchor | null>();
  private size = 0;
  private deepest = 0;

  constructor(
    private readonly lines: LineCounter,
    private readonly mostValues: number,
    private readonly at: Reporter,
  ) {}

  /** A value takes the line of its key, if it has one. */
  build(node: ParsedNode | null, depth: number, line = this.lineOf(node)): Value {
    if (!node) return { kind: "empty", line };
    if (isAlias(node)) return this.follow(node, depth, line);
    if (!node.anchor) return this.convert(node, depth, line);
    const { size, deepest } = this;
    this.anchors.set(node.anchor, null);
    this.deepest = depth;
    const value = this.convert(node, depth, line);
    this.anchors.set(node.anchor, { value, size: this.size - size, height: this.deepest - depth });
    this.deepest = Math.max(deepest, this.deepest);
    return value;
  }

  private lineOf(node: ParsedNode | null): number {
    return this.lines.linePos(node?.range[0] ?? 0).line;
  }

  private count(size: number, depth: number, line: number): void {
    this.size += size;
    this.deepest = Math.max(this.deepest, depth);
    if (depth > DEEPEST) this.at.refuse({ line }, TOO_DEEP);
    if (this.size > this.mostValues) {
      this.at.refuse({ line }, `with its aliases written out, the file has over ${this.mostValues} values. Use fewer.`);
    }
  }

  private follow({ source }: Alias, depth: number, line: number): Value {
    const anchor = this.anchors.get(source);
    if (!anchor) {
      const cause = anchor === null ? "is inside its own anchor" : "has no anchor before it";
      this.at.refuse({ line }, `the alias ${quote(`*${source}`)} ${cause}. Define it earlier, or quote it as text.`);
    }
    this.count(anchor.size, depth + anchor.height, line);
    return { ...anchor.value, line };
  }

  private convert(node: Exclude<ParsedNode, Alias.Parsed>, depth: number, line: number): Value {
    this.count(isScalar(node) ? 1 + Math.floor(node.source.length / CHARACTERS_PER_VALUE) : 1, depth, line);
    if (isScalar(node)) {
      const isEmpty = node.type === "PLAIN" && NULL.test(node.source) && node.tag !== "tag:yaml.org,2002:str";
      return isEmpty ? { kind: "empty", line } : { kind: "text", text: node.source, line };
    }
    if (isMap(node)) return { kind: "map", entries: this.entriesOf(node, depth + 1), line };
    return { kind: "list", items: node.items.map((item) => this.build(item, depth + 1)), line };
  }

  private entriesOf(node: YAMLMap.Parsed, depth: number): Map<string, Value> {
    const entries = new Map<string, Value>();
    const merged: Value[] = [];
    for (const pair of node.items) {
      const key = this.build(pair.key, depth);
      if (key.kind !== "text") this.at.refuse(key, "a key is missing or is not text. Write `name: value`.");
      const value = this.build(pair.value, depth, key.line);
      if (key.text === "<<") merged.push(value);
      else if (entries.has(key.text)) this.at.refuse(key, `the key ${quote(key.text)} is given twice. Remove one.`);
      else entries.set(key.text, value);
    }
    // A mapping's own keys win over merged ones, and earlier merges over later ones.
    for (const source of merged.flatMap((value) => (value.kind === "list" ? value.items : value))) {
      if (source.kind !== "map") this.at.refuse(source, '"<<" merges only mappings. Give it the alias of one.');
      for (const [key, value] of source.entries) if (!entries.has(key)) entries.set(key, value);
    }
    return entries;
  }
}

export function readDocument(text: string, bounds: Bounds, at: Reporter): Value {
  const lines = new LineCounter();
  return new TreeBuilder(lines, bounds.values, at).build(parseYaml(text, lines, bounds, at), 0);
}
