// Finds the two files of a folder that are most alike: TypeScript splits them into words, and Python's difflib compares.
//
//   export HEDDLE_EXECUTOR_PYTHON="python3 examples/python/tasks.py"
//   heddle run examples/python/similar-files.ts FOLDER [PAGE.html]
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { all, external, file, get, main, save, task, UsageError, type LocalFile } from "heddle";

const similarity = external<[string[], string[]], number>("similarity", { executor: "python" });
const sideBySide = external<[LocalFile, LocalFile], LocalFile>("sideBySide", {
  executor: "python",
  function: "side_by_side",
});

const words = task(
  "words",
  ({ path }: LocalFile): string[] =>
    readFileSync(path, "utf8")
      .toLowerCase()
      .match(/\p{L}+/gu) ?? [],
);
const best = task("best", (scores: number[]) => {
  const score = scores.reduce((a, b) => Math.max(a, b));
  return { score, index: scores.indexOf(score) };
});

main(async () => {
  const [folder, page] = process.argv.slice(2);
  if (!folder) throw new UsageError("Name a folder (usage: similar-files.ts FOLDER [PAGE.html]).");
  const documents = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => {
      const content = file(join(folder, name));
      return { name, content, words: words.remote(content) };
    });
  const pairs = documents.flatMap((first, at) => documents.slice(at + 1).map((second) => [first, second] as const));
  if (pairs.length === 0) throw new UsageError(`${folder} has fewer than two files: name another folder.`);

  const scores = pairs.map(([first, second]) => similarity.remote(first.words, second.words));
  const { score, index } = await get(best.remote(all(scores)));
  const [first, second] = pairs[index]!;
  console.log(`${first.name} and ${second.name} are ${Math.round(100 * score)}% alike.`);
  if (page) await save(sideBySide.remote(first.content, second.content), page);
});
