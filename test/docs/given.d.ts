// What the docs' fragments take as given.
import type * as heddle from "heddle";

declare global {
  const get: typeof heddle.get, group: typeof heddle.group, main: typeof heddle.main;
  const subscribe: typeof heddle.subscribe, target: typeof heddle.target;

  const dump: heddle.Task<[], string>, train: heddle.Task<[], void>;
  const Model: heddle.ActorClass<[string], { embed(text: string): number[] }>;
  const documents: string[], lastCursor: number, path: string;
  function reportError(error: unknown, tags: object): void;
  function run(): Promise<void>;
  function store(vector: number[]): void;
}
