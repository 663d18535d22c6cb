import type { Ref } from "./objects/ref.js";
import type { Handle } from "./objects/handles.js";

/** What a task may return for a `T`: the value, or a ref to it. A recursive task needs this annotation. */
export type Result<T> = T | Ref<T>;

export type Constructor = new (...args: never[]) => object;

type Primitive = string | number | bigint | boolean | null | undefined | void;
type Kept = Primitive | Ref | Handle | Date | RegExp | ArrayBuffer | ArrayBufferView;
type Method = (...args: never[]) => unknown;
type Hollow = Method | symbol | PromiseLike<unknown>;
type DataKey<T, K extends keyof T> = 0 extends 1 & T[K]
  ? K
  : [Exclude<T[K], undefined>] extends [never]
    ? K
    : Exclude<T[K], undefined> extends Method
      ? never
      : K;

/**
 * The classes that have a codec, for types to know: `declare module "heddle" { interface Codecs { money: Money } }`.
 * A class that has its own `toJSON`, `toString` or `valueOf` needs no entry.
 */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface Codecs {}

/** An instance that has one of these is refused without a codec, so it arrives as itself if it arrives at all. */
type Conversion = "toJSON" | "toString" | "valueOf" | typeof Symbol.toPrimitive;
type Conversions<T> = { [K in keyof T as K extends Conversion ? (T[K] extends Method ? K : never) : never]: K };

/** A `T` after it has crossed to another process: an instance that has no codec keeps its data and loses its methods. */
export type Cloned<T> = unknown extends T
  ? T
  : T extends Kept | Codecs[keyof Codecs]
    ? T
    : T extends Hollow
      ? never
      : T extends Map<infer Key, infer Item>
        ? Map<Cloned<Key>, Cloned<Item>>
        : T extends Set<infer Item>
          ? Set<Cloned<Item>>
          : T extends ReadonlyMap<infer Key, infer Item>
            ? ReadonlyMap<Cloned<Key>, Cloned<Item>>
            : T extends ReadonlySet<infer Item>
              ? ReadonlySet<Cloned<Item>>
              : T extends readonly (infer Item)[]
                ? Item[] extends T
                  ? Cloned<Item>[]
                  : { [K in keyof T]: Cloned<T[K]> }
                : [keyof Conversions<T>] extends [never]
                  ? { [K in keyof T as DataKey<T, K>]: Cloned<T[K]> }
                  : T;

export type AnyGenerator<Item> = AsyncGenerator<Item, unknown, never> | Generator<Item, unknown, never>;

/** The value behind a ref; anything else is itself. */
export type Resolved<T> = T extends Ref<infer Value> ? Value : T;

/**
 * What may be passed for a parameter. Nothing may for one that counts on methods, which would not arrive, or on a ref,
 * which would arrive as its value.
 */
export type Argument<P> = [Cloned<P>] extends [P] ? Exclude<P, Ref | Hollow> | Ref<P> : never;
export type Arguments<Params extends unknown[]> = { [K in keyof Params]: Argument<Params[K]> };

type Each<R> = { -readonly [K in keyof R]: Ref<Cloned<Resolved<R[K]>>> };

/** What `remote` gives: a ref, or with `returns` above 1 a tuple of refs. */
export type Refs<R, N extends number> = number extends N
  ? Ref<Cloned<R>> | Each<R>
  : N extends 1
    ? Ref<Cloned<R>>
    : Each<R>;

/** `N`, if a function that returns `R` can have that many returns. */
export type Returns<R, N extends number> = N extends 1
  ? N
  : [R] extends [readonly unknown[]]
    ? number extends N
      ? N
      : R["length"] extends N
        ? N
        : never
    : never;

/** The values of refs, in the same shape. */
export type Values<R> = { -readonly [K in keyof R]: Resolved<R[K]> };
