// The tasks that the producers beside this file call.
//   heddle deploy examples/producers/tasks.ts --name texts
import { gzipSync } from "node:zlib";
import { task } from "heddle";

export const countWords = task("countWords", (text: string) => text.match(/\S+/g)?.length ?? 0);

export const sum = task("sum", (numbers: number[]) => numbers.reduce((total, number) => total + number, 0));

export const compress = task("compress", (bytes: Uint8Array) => gzipSync(bytes));
