// Finds the paragraphs that are most like a question: a task streams them, and a pool of actors embeds them.
//
//   heddle run examples/embed-documents.ts "QUESTION" [--top N] [--size N]
//
// It searches this project's docs, and its nodes must be able to read them. The embedding hashes groups of three
// letters. A real model would be loaded in `init` in the same way, once for each member.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { actor, get, main, task } from "heddle";
import { readCommandLine } from "./lib/command-line.js";
import { counted } from "./lib/format.js";
import { listFiles, readText } from "./lib/text-files.js";

const DIMENSIONS = 2048;
const DOCS = fileURLToPath(new URL("../docs", import.meta.url));

type Passage = { file: string; text: string };

const paragraphs = task("paragraphs", function* (folder: string) {
  for (const file of listFiles(folder)) {
    for (const paragraph of [...readText(join(folder, file))].join("").split(/\n\s*\n/)) {
      const text = paragraph.replace(/\s+/g, " ").trim();
      if (text) yield { file, text } satisfies Passage;
    }
  }
});

const Embedder = actor(
  "embedder",
  class {
    private dimensions = 0;

    constructor(_dimensions: number) {}

    async init(dimensions: number): Promise<void> {
      this.dimensions = dimensions;
    }

    embed({ file, text }: Passage): Passage & { vector: Float32Array } {
      const vector = new Float32Array(this.dimensions);
      const letters = [...text.toLowerCase()].map((letter) => letter.codePointAt(0) ?? 0);
      for (let at = 2; at < letters.length; at++)
        vector[(letters[at - 2]! * 7919 + letters[at - 1]! * 131 + letters[at]!) % vector.length]!++;
      const length = Math.hypot(...vector) || 1;
      return { file, text, vector: vector.map((count) => count / length) };
    }
  },
);

main(async () => {
  const usage = `embed-documents.ts "QUESTION" [--top N] [--size N]`;
  const { argument, number, misuse } = readCommandLine(usage, ["top", "size"]);
  if (!argument) throw misuse("Give a question");
  const pool = Embedder.pool({ size: number("size") ?? 2 }, DIMENSIONS);
  const question = await get(pool.embed.remote({ file: "", text: argument }));

  let best: (Passage & { score: number })[] = [];
  let count = 0;
  // Only a few hundred paragraphs exist at any time, however many there are.
  for await (const { vector, ...passage } of pool.embed.map(paragraphs.remote(DOCS), { ordered: false })) {
    const score = vector.reduce((sum, value, index) => sum + value * question.vector[index]!, 0);
    best = [...best, { ...passage, score }].sort((a, b) => b.score - a.score).slice(0, number("top") ?? 3);
    count++;
  }
  console.log(`Embedded ${counted(count, "paragraph")}.`);
  for (const { score, file, text } of best) console.log(`${score.toFixed(2)}  ${file}: ${text.slice(0, 100)}`);
});
