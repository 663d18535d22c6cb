// The built-in task that cuts a text file at its line ends.
import { appendFileSync } from "node:fs";
import { join, parse } from "node:path";
import { sourceOfFile, storeFile } from "../../../client/files/storing.js";
import type { Ref } from "../../../client/objects/ref.js";
import { RejectedError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";
import { safeFileName } from "../../../protocol/values/files.js";
import { piecesOf } from "../../../support/files.js";
import type { Attempt } from "../attempt.js";
import { asPlainFile, borrow } from "./files.js";

const [LINE_FEED, QUOTE] = [10, 34];

/** The offsets at which parts end. With `isCsv`, the first is the header's end. */
async function findEnds(path: string, name: string, size: number, isCsv: boolean): Promise<number[]> {
  const ends: number[] = [];
  let [offset, from, isQuoted] = [0, isCsv ? 0 : size - 1, false];
  for await (const piece of piecesOf(path)) {
    if (offset === 0 && piece.includes(0))
      throw new RejectedError(`${show(name)} is compressed, binary or UTF-16: give split() plain text in UTF-8.`);
    let quote = isCsv ? piece.indexOf(QUOTE) : -1;
    const passQuotes = (upTo: number): void => {
      for (; quote >= 0 && quote < upTo; quote = piece.indexOf(QUOTE, quote + 1)) isQuoted = !isQuoted;
    };
    for (
      let at = piece.indexOf(LINE_FEED, Math.max(0, from - offset));
      at >= 0;
      at = piece.indexOf(LINE_FEED, Math.max(at + 1, from - offset))
    ) {
      passQuotes(at);
      if (isQuoted) continue;
      ends.push(offset + at + 1);
      from = offset + at + size;
    }
    passQuotes(piece.length);
    offset += piece.length;
  }
  if (isQuoted)
    throw new RejectedError(`${show(name)} has a quote that is never closed: mend it, or split it without csv.`);
  return offset > (ends.at(-1) ?? 0) ? [...ends, offset] : ends;
}

export async function splitFile(attempt: Attempt, whole: unknown, size: number, isCsv: boolean): Promise<Ref[]> {
  const content = asPlainFile(whole, "What split() is given");
  const [path, folder] = [await borrow(attempt, content), attempt.scratch()];
  attempt.doneReading();
  const ends = await findEnds(path, content.file.name, size, isCsv);
  const header = (isCsv && ends.shift()) || 0;
  const { name, ext } = parse(content.file.name);
  const parts: Ref[] = [];
  for (const [index, end] of ends.entries()) {
    const part = join(folder, safeFileName(`${name}-${index + 1}${ext}`));
    for (const [from, to] of [
      [0, header],
      [ends[index - 1] ?? header, end],
    ])
      for await (const piece of piecesOf(path, from, to)) appendFileSync(part, piece);
    parts.push(storeFile(attempt.scope, sourceOfFile(part, true)));
  }
  return parts;
}
