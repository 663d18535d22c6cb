// Compiled and never run. Each wrong use must be an error, and each `is` must name the exact type.
import {
  all,
  cancel,
  codec,
  context,
  file,
  get,
  HeddleError,
  main,
  program,
  put,
  release,
  sweep,
  task,
  variable,
  wait,
} from "heddle";
import { ObjectId } from "bson";
import { Decimal } from "decimal.js";
import Long from "long";
import { DateTime } from "luxon";
import type { LocalFile, Ref, Result } from "heddle";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
export declare function is<Expected>(): <Actual>(
  value: Actual,
  ...proof: Same<Actual, Expected> extends true ? [] : [never]
) => void;

const add = task("add", (a: number, b: number) => a + b);
const shout = task("shout", async (text: string) => text.toUpperCase());
const sum = task("sum", (numbers: number[]) => numbers.length);

export async function calls() {
  is<Ref<number>>()(add.remote(1, put(2)));
  is<string>()(await get(shout.remote(shout.remote("a"))));
  is<Ref<number>>()(await add.remote(1, 2));
  // @ts-expect-error a wrong value
  add.remote(1, "2");
  // @ts-expect-error a ref of the wrong type
  add.remote(1, shout.remote("a"));
  // @ts-expect-error too few
  add.remote(1);
  // @ts-expect-error too many
  add.remote(1, 2, 3);
  // @ts-expect-error a nested ref stays a ref
  sum.remote([put(1)]);
  // @ts-expect-error a ref is not thenable
  add.remote(1, 2).then(() => {});
  // @ts-expect-error a promise is no ref
  add.remote(1, Promise.resolve(2));
  // @ts-expect-error nor is an id
  await get({ id: "a" });
}

export async function parameters() {
  const optional = task("optional", (a: number, b?: string, c = true) => [a, b, c].length);
  optional.remote(1);
  optional.remote(1, undefined, put(false));
  optional.remote(1, put("b"));
  // @ts-expect-error an optional parameter is checked too
  optional.remote(1, 2);

  // @ts-expect-error and so is one whose type comes from its default
  optional.remote(1, "b", "c");

  const rest = task("rest", (...words: string[]) => words);
  is<string[]>()(await get(rest.remote("a", put("b"), ...[put("c")])));

  const union = task("union", (value: "a" | "b" | number | null) => value);
  is<"a" | "b" | number | null>()(await get(union.remote(put(1))));
  union.remote(union.remote("a"));
  // @ts-expect-error outside the union
  union.remote("c");

  const loose = task("loose", (value: unknown) => value);
  is<unknown>()(await get(loose.remote(put(1))));
  is<void>()(await get(task("nothing", () => {}).remote()));

  const nested = task("nested", (box: { refs: Ref<number>[] }) => box);
  is<Ref<number>[]>()((await get(nested.remote({ refs: [put(1)] }))).refs);
  // @ts-expect-error a ref argument arrives as its value, so a parameter cannot be a ref
  task("wantsRef", (ref: Ref<number>) => ref.id).remote(put(1));
}

type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
interface Tree {
  readonly name: string;
  size?: number;
  tags: readonly string[];
  children: Tree[];
}
type Shape = { kind: "dot" } | { kind: "line"; ends: [number, number] };
declare const json: Json, tree: Tree;

export async function data() {
  const jsonTask = task("json", (value: Json) => value);
  const copy: Json = await get(jsonTask.remote(jsonTask.remote(json)));
  jsonTask.remote({ a: [1, { copy }] });

  const treeTask = task("tree", (value: Tree) => value);
  const grown: Tree = await get(treeTask.remote(treeTask.remote(put(tree))));
  // @ts-expect-error a missing field
  treeTask.remote({ name: grown.name });

  const shape = await get(task("shape", (value: Shape) => value).remote({ kind: "dot" }));
  if (shape.kind === "line") is<[number, number]>()(shape.ends);

  const bytes = task("bytes", (value: Buffer) => value);
  is<Buffer>()(await get(bytes.remote(put(Buffer.from("a")))));
  const index = task("index", (value: Map<string, Set<Date>>) => value);
  is<Map<string, Set<Date>>>()(await get(index.remote(index.remote(new Map()))));
  is<Record<string, bigint>>()(await get(put({} as Record<string, bigint>)));
  const error: Error = await get(task("error", (value: Error) => value).remote(new TypeError("a")));
  return error;
}

class Point {
  x = 0;
  norm() {
    return this.x;
  }
}

export async function methods() {
  const point = await get(task("make", () => new Point()).remote());
  is<number>()(point.x);
  // @ts-expect-error methods do not cross a process
  point.norm();
  // @ts-expect-error nor do they inside a collection
  (await get(put(new Map([[1, [new Point()]]])))).get(1)?.[0].norm();
  // @ts-expect-error nor inside a read-only one
  (await get(put(new Map() as ReadonlyMap<number, Point>))).get(1)?.norm();
  task("data", (value: { x: number }) => value.x).remote(new Point());
  // @ts-expect-error the task would call a method that is gone
  task("norm", (value: Point) => value.norm()).remote(new Point());
  // @ts-expect-error a function cannot be passed
  task("call", (fn: () => void) => fn()).remote(() => {});
}

class Money {
  #cents: number;
  constructor(cents: number) {
    this.#cents = cents;
  }
  cents() {
    return this.#cents;
  }
}

declare module "heddle" {
  interface Codecs {
    money: Money;
  }
}

class Account {
  private readonly id = 1;
  key() {
    return this.id;
  }
}

export async function codecs() {
  codec(Money, { name: "money", encode: (money) => money.cents(), decode: (cents) => new Money(cents) });
  codec(Decimal, { name: "decimal", encode: (number) => number.valueOf(), decode: (text) => new Decimal(text) });
  codec(ObjectId, { name: "id", encode: (id) => id.toHexString(), decode: (hex) => new ObjectId(hex) });
  codec(Long, { name: "long", encode: (long) => long.toBytes(), decode: (bytes) => Long.fromBytes(bytes) });
  codec(DateTime, { name: "time", encode: (time) => time.toMillis(), decode: (at) => DateTime.fromMillis(at) });
  // @ts-expect-error decode gets what encode gave
  codec(Money, { name: "wrong", encode: (money) => money.cents(), decode: (text: string) => new Money(+text) });
  // @ts-expect-error and must give an instance
  codec(Money, { name: "wrong", encode: (money) => money.cents(), decode: (cents) => ({ cents }) });

  is<Money>()(await get(task("pay", (money: Money) => money).remote(new Money(1))));
  is<Decimal>()(await get(task("double", (number: Decimal) => number.times(2)).remote(put(new Decimal(1)))));
  is<ObjectId[]>()(await get(put([new ObjectId()])));
  is<Long>()((await get(put({ count: Long.ONE }))).count);
  is<DateTime>()(await task("later", (time: DateTime): DateTime => time.plus(1)).local([DateTime.now()]));
  // @ts-expect-error a field that only TypeScript calls private is data, so the methods go
  (await get(put(new Account()))).key();
}

const fib = task("fib", (n: number): Result<number> => (n < 2 ? n : add.remote(fib.remote(n - 1), fib.remote(n - 2))));
const slowFib = task("slowFib", async (n: number): Promise<Result<number>> => (n < 2 ? n : slowFib.remote(n - 1)));

export async function aliases() {
  is<Ref<number>>()(fib.remote(10));
  is<Ref<number>>()(slowFib.remote(10));
  is<Ref<string>>()(task("alias", () => shout.remote("a")).remote());
}

export async function tuples() {
  const pair = task("pair", (n: number) => [n, shout.remote("a")], { returns: 2 });
  is<[Ref<number>, Ref<string>]>()(pair.remote(1));
  is<[number, string]>()(await get(pair.options({ cpu: 2 }).remote(1)));
  is<[Ref<number>, Ref<string>]>()(task("later", async () => [1, `${1 + 1}`.trim()], { returns: 2 }).remote());
  const whole = task("whole", (): [number, string] => [1, "a"]);
  is<Ref<[number, string]>>()(whole.remote());
  is<[Ref<number>, Ref<string>]>()(whole.options({ returns: 2 }).remote());
  // @ts-expect-error the wrong length
  task("short", () => [1, 2], { returns: 3 });
  // @ts-expect-error no tuple
  task("scalar", () => 1, { returns: 2 });
  // @ts-expect-error the wrong length, through options
  whole.options({ returns: 3 });

  is<[number, string]>()(await get([put(1), shout.remote("a")]));
  is<Ref<[number, string]>>()(all([put(1), shout.remote("a")]));
  is<Ref<number>>()(sum.remote(all([1, 2].map((n) => add.remote(n, n)))));
  is<Ref<number>[]>()((await wait([put(1)], { count: 1, timeout: "1s" })).ready);
}

export async function options() {
  is<Ref<number>>()(add.options({ memory: "512Mi", timeout: "30s", retryOn: ["E"], key: "k" }).remote(1, 2));
  is<Ref<number[]>>()(task("list", (n: number) => Array<number>(n), { cpu: 2 }).remote(1));
  is<Ref<string>>()(task("aliasWithOptions", async () => shout.remote("a"), { cpu: 2 }).remote());
  // @ts-expect-error an unknown option
  add.options({ cpus: 1 });
  // @ts-expect-error a wrong value
  task("wrong", () => 1, { cpu: "1" });
  // @ts-expect-error an unknown transport
  await main(() => {}, { transport: "pigeon" });
}

export async function maps(source: AsyncIterable<string>) {
  for await (const text of shout.map(["a", put("b")])) is<string>()(text);
  for await (const ref of shout.map(source, { refs: true, ordered: false })) is<Ref<string>>()(ref);
  task("scale", (n: number, by = 2) => n * by).map([1]);
  // @ts-expect-error wrong items
  shout.map([1]);
  // @ts-expect-error it needs two arguments
  add.map([1]);
}

export async function others(error: unknown) {
  is<number>()(await add.local([1, 2], { attempt: 2 }));
  // @ts-expect-error local checks its arguments too
  await add.local([1]);
  const point = variable(
    "point",
    async () => new Point(),
    (value) => void (value.x = 0),
  );
  is<Point>()(await point.get());
  is<AbortSignal>()(context().signal);
  using ref = put(1);
  cancel(ref, { force: true });
  release(ref, put("a"));
  return error instanceof HeddleError && error.code === "TIMEOUT";
}

export async function sweeps() {
  const options = { targets: "*/*" };
  const versioned = task("versioned", (target: string, version: number) => `${target} ${version}`);
  await sweep("a", shout, options);
  await sweep(
    "b",
    task("blind", () => context().target),
    options,
  );
  await sweep("c", versioned, { ...options, args: [put(1)] });
  // @ts-expect-error it needs its second argument
  await sweep("d", versioned, options);
  // @ts-expect-error wrong argument
  await sweep("e", versioned, { ...options, args: ["1"] });
  // @ts-expect-error its first argument is not a target
  await sweep("f", add, { ...options, args: [1] });
}

export function files() {
  const { stdout, outputs } = program({ argv: ["sort"], stdin: file("in.txt"), outputs: ["out.txt"] });
  is<Ref<Buffer>>()(stdout);
  is<Ref<LocalFile>>()(outputs["out.txt"]);
  is<Ref<number>>()(task("size", ({ size }: LocalFile) => size).remote(outputs["out.txt"]));
  // @ts-expect-error an output that was not named
  void outputs["other.txt"];
  // @ts-expect-error a number is no file
  program({ argv: ["cat"], stdin: put(1) });
}
