// What the docs' fragments take as given.
import type * as heddle from "heddle";
import type * as fs from "node:fs";
import type * as paths from "node:path";

declare global {
  const actor: typeof heddle.actor, context: typeof heddle.context, file: typeof heddle.file, get: typeof heddle.get;
  const group: typeof heddle.group, main: typeof heddle.main, subscribe: typeof heddle.subscribe;
  const target: typeof heddle.target, task: typeof heddle.task;
  type LocalFile = heddle.LocalFile;
  type Result<T> = heddle.Result<T>;
  const join: typeof paths.join, readFileSync: typeof fs.readFileSync, writeFileSync: typeof fs.writeFileSync;

  const add: heddle.Task<[number, number], number>;
  const dump: heddle.Task<[], string>, train: heddle.Task<[], void>, parse: heddle.Task<[string], void>;
  const Model: heddle.ActorClass<[string], { embed(text: string): number[] }>;
  const documents: string[], lastCursor: number, path: string, url: string;
  function download(url: string): Promise<string[]>;
  function run(): Promise<void>;
  function store(vector: number[]): void;
}
