// A word index of a folder: tasks index batches of its text, and a tree of tasks merges what they found.
//
//   heddle run examples/index-text.ts [DIR] [--top N]
//
// Without DIR it reads the Markdown and plain text files of the installed dependencies.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { all, get, main, task, type Ref } from "heddle";
import { readCommandLine } from "./lib/command-line.js";
import { counted, formatCount, formatSeconds } from "./lib/format.js";
import { progressLine } from "./lib/progress.js";
import { listFiles, readText } from "./lib/text-files.js";

const WORD = /[\p{L}\p{M}\p{N}_]+/gu;
const BATCH_CHARACTERS = 256 * 1024;
const FAN_IN = 4;

type Passage = { file: string; text: string };
/** How often each word occurs, and the first file that has it. A Map, since `__proto__` is a word too. */
type Index = Map<string, { count: number; file: string }>;

function record(index: Index, word: string, count: number, file: string): void {
  const entry = index.get(word);
  if (entry) entry.count += count;
  else index.set(word, { count, file });
}

const indexBatch = task("index", (batch: Passage[]) => {
  const index: Index = new Map();
  for (const { file, text } of batch) {
    for (const word of text.match(WORD) ?? []) record(index, word.toLowerCase(), 1, file);
  }
  return index;
});

const merge = task("merge", (parts: Index[]) => {
  const index: Index = new Map();
  for (const part of parts) {
    for (const [word, { count, file }] of part) record(index, word, count, file);
  }
  return index;
});

/** Submits the whole tree at once. The parts go from node to node, never through the driver. */
function mergeTree(parts: Ref<Index>[]): Ref<Index> {
  if (parts.length <= FAN_IN) return merge.remote(all(parts));
  const merged: Ref<Index>[] = [];
  while (parts.length > 0) merged.push(merge.remote(all(parts.splice(0, FAN_IN))));
  return mergeTree(merged);
}

main(async () => {
  const line = readCommandLine("index-text.ts [DIR] [--top N]", ["top"]);
  const top = line.number("top") ?? 10;
  const folder = line.argument ?? fileURLToPath(new URL("../node_modules", import.meta.url));
  const files = listFiles(folder).filter((file) => line.argument !== undefined || /\.(md|txt)$/i.test(file));
  const start = performance.now();

  let textFiles = 0;
  const filesBefore: number[] = [];
  function* batches(): Generator<Passage[]> {
    let batch: Passage[] = [];
    let characters = 0;
    for (const [position, file] of files.entries()) {
      let isText = false;
      for (const text of readText(join(folder, file))) {
        isText = true;
        batch.push({ file, text });
        if ((characters += text.length) < BATCH_CHARACTERS) continue;
        filesBefore.push(position);
        yield batch;
        [batch, characters] = [[], 0];
      }
      if (isText) textFiles++;
    }
    filesBefore.push(files.length);
    yield batch;
  }

  // `map` reads only a little ahead of the cluster, so the folder need not fit in memory.
  const showProgress = progressLine(`Indexing ${counted(files.length, "file")}`, files.length);
  const parts: Ref<Index>[] = [];
  for await (const part of indexBatch.map(batches(), { refs: true, concurrency: 16 })) {
    showProgress(filesBefore[parts.length]!);
    parts.push(part);
  }
  const index = await get(mergeTree(parts));

  const ranking = [...index].sort(([a, ofA], [b, ofB]) => ofB.count - ofA.count || (a < b ? -1 : 1));
  const words = ranking.reduce((sum, [, { count }]) => sum + count, 0);
  const seconds = formatSeconds((performance.now() - start) / 1000);
  console.log(
    `${counted(words, "word")}, ${formatCount(index.size)} distinct, in ${counted(textFiles, "text file")} (${seconds})`,
  );
  for (const [word, { count, file }] of ranking.slice(0, top)) {
    console.log(`${formatCount(count).padStart(10)}  ${word.padEnd(16)}  first in ${file}`);
  }
});
