// Looks through a value before V8 writes it: for its refs, for what needs a stand-in, and for what must be refused.
import { types } from "node:util";
import { HeddleError, messageOf } from "../../errors.js";
import type { ObjectId } from "../../ids.js";
import { factsOf, refusalOf } from "./classes.js";
import { codecOf, type Codec } from "./codecs.js";
import { describe, errorParts } from "./error-parts.js";
import { CODED, errorStandIn, HANDLE_MARKER, type StandIn } from "./stand-ins.js";

/** V8 writes about 3,000 levels but reads only about 1,900, and fewer where the stack is in use. */
const MAX_DEPTH = 1000;
const STEPS_SHOWN_IF_DEEP = 6;
/** To look through this many primitives again costs less than to remember their container. */
const FEW = 16;

/** Gives the id of `value` if it is a ref, and throws if it is one that may no longer be used. */
export type RefReader = (value: object) => ObjectId | undefined;

/** Its message completes a sentence that starts with the path. */
export class Refusal extends Error {
  readonly path: string[] = [];

  /** With `isOfShape`, no single part is at fault, so none can be replaced by its description. */
  constructor(
    message: string,
    readonly isOfShape = false,
    readonly stepsShown = Infinity,
  ) {
    super(message);
  }
}

function pathStep(key: string | number): string {
  if (typeof key === "number" || /^\d+$/.test(key)) return `[${key}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function under(step: string, error: unknown): unknown {
  if (error instanceof Refusal) error.path.unshift(step);
  return error;
}

function isData(value: unknown): boolean {
  return typeof value === "object" ? value === null : typeof value !== "function" && typeof value !== "symbol";
}

function hasFields(value: object): boolean {
  for (const key in value) if (Object.hasOwn(value, key)) return true;
  return false;
}

/** It meets a value's parts in the order in which V8 will, so that both go equally deep. */
export class ValueScanner {
  readonly refs = new Set<ObjectId>();
  readonly replacements = new Map<unknown, StandIn | string>();
  private readonly seen = new Set<object>();
  /** What is seen in an error's fields must still be judged if it is met elsewhere. */
  private seenInErrors: Set<object> | undefined;
  private encoding: Set<object> | undefined;
  private isInError = false;

  /** V8 refuses a proxy by itself, but gives no path. To look for one takes time. */
  constructor(
    private readonly readRef: RefReader,
    private readonly findsProxies = false,
  ) {}

  /** Throws `Refusal`. */
  visit(value: unknown, depth: number): void {
    if (isData(value)) return;
    if (!this.isInError) return this.judge(value, depth);
    try {
      this.judge(value, depth);
    } catch (error) {
      if (error instanceof HeddleError || (error instanceof Refusal && error.isOfShape)) throw error;
      this.replacements.set(value, describe(value));
    }
  }

  /** What cannot cross is replaced by its description. */
  visitPartOfError(value: unknown, depth: number): void {
    const { isInError } = this;
    this.isInError = true;
    try {
      this.visit(value, depth);
    } finally {
      this.isInError = isInError;
    }
  }

  private remember(value: object): void {
    (this.isInError ? (this.seenInErrors ??= new Set()) : this.seen).add(value);
  }

  private judge(value: unknown, depth: number): void {
    if (typeof value !== "object" || value === null)
      throw new Refusal(`is a ${typeof value}, which cannot cross a process. Pass data instead`);
    if (this.seen.has(value) || (this.isInError && this.seenInErrors?.has(value))) return;
    if (depth >= MAX_DEPTH)
      throw new Refusal(`is nested too deeply: over ${MAX_DEPTH} levels. Flatten it`, true, STEPS_SHOWN_IF_DEEP);
    if (this.findsProxies && types.isProxy(value))
      throw new Refusal("is a Proxy, which cannot cross a process. Pass a copy of its data instead");
    const prototype = Object.getPrototypeOf(value) as object | null;
    if (prototype === Array.prototype) return this.visitArray(value as unknown[], depth + 1);
    if (prototype === Object.prototype || prototype === null) return this.visitPlain(value, depth + 1);
    if (prototype === Date.prototype && !hasFields(value)) return;
    const id = this.readRef(value);
    if (id !== undefined) return void this.refs.add(id);
    const codec = codecOf(prototype);
    if (codec) return this.visitCoded(value, codec, depth + 1);
    if (Object.hasOwn(value, HANDLE_MARKER)) return this.visitFields(value, depth + 1);
    const facts = factsOf(prototype);
    const refusal = refusalOf(value, prototype, facts);
    if (refusal) throw new Refusal(refusal);
    if (facts.kind === "instance") this.visitFields(value, depth + 1);
    else if (facts.kind === "plain") this.visitPlain(value, depth + 1);
    else if (facts.kind === "array") this.visitArray(value as unknown[], depth + 1);
    else if (facts.kind === "error") this.visitError(value as Error, depth + 1);
    else if (facts.kind === "set") this.visitItems(value, [...(value as Set<unknown>)], depth + 1);
    else if (facts.kind === "map") this.visitMap(value as Map<unknown, unknown>, depth + 1);
  }

  private visitPlain(value: object, depth: number): void {
    for (const symbol of Object.getOwnPropertySymbols(value)) {
      if (!this.isInError && Object.prototype.propertyIsEnumerable.call(value, symbol))
        throw new Refusal(`has the key ${String(symbol)}, which would be lost. Give it a name, or leave it out`);
    }
    this.visitFields(value, depth);
  }

  private visitFields(value: object, depth: number): void {
    let count = 0;
    let isRemembered = false;
    for (const key in value) {
      const item = (value as Record<string, unknown>)[key];
      if (isData(item) ? ++count !== FEW : !Object.hasOwn(value, key)) continue;
      if (!isRemembered) this.remember(value);
      isRemembered = true;
      try {
        this.visit(item, depth);
      } catch (error) {
        throw under(pathStep(key), error);
      }
    }
  }

  private visitArray(array: unknown[], depth: number): void {
    // V8 also writes an array's named fields. To list them would triple the time that an array of numbers takes.
    this.visitItems(array, typeof array[0] === "number" ? array : Object.values(array), depth);
  }

  private visitItems(container: object, items: unknown[], depth: number): void {
    let isRemembered = items.length >= FEW;
    if (isRemembered) this.remember(container);
    for (let index = 0; index < items.length; index++) {
      const item = items[index];
      if (isData(item)) continue;
      if (!isRemembered) this.remember(container);
      isRemembered = true;
      try {
        this.visit(item, depth);
      } catch (error) {
        throw under(pathStep((container !== items && Object.keys(container)[index]) || index), error);
      }
    }
  }

  private visitMap(map: Map<unknown, unknown>, depth: number): void {
    this.remember(map);
    for (const [key, item] of map) {
      let isAtKey = true;
      try {
        this.visit(key, depth);
        isAtKey = false;
        this.visit(item, depth);
      } catch (error) {
        throw under(isAtKey ? ".keys()" : `.get(${typeof key === "string" ? JSON.stringify(key) : "…"})`, error);
      }
    }
  }

  private visitError(error: Error, depth: number): void {
    this.remember(error);
    const { base, fields } = errorParts(error);
    this.replacements.set(error, errorStandIn(base, fields));
    for (const [key, value] of fields) {
      try {
        // Libraries hang sockets and callbacks on their errors. A cause and members are the user's own choice.
        if (key === "cause" || (key === "errors" && base === "AggregateError")) this.visit(value, depth);
        else this.visitPartOfError(value, depth);
      } catch (thrown) {
        throw under(pathStep(key), thrown);
      }
    }
  }

  private visitCoded(instance: object, codec: Codec, depth: number): void {
    const name = JSON.stringify(codec.name);
    const encoding = (this.encoding ??= new Set());
    if (encoding.has(instance))
      throw new Refusal(`is inside what the codec ${name} makes of it, so it cannot be decoded. Break the cycle`, true);
    let data: unknown;
    try {
      data = codec.encode(instance);
    } catch (error) {
      throw new Refusal(`made the codec ${name} throw (${messageOf(error)}). Mend its encode`);
    }
    encoding.add(instance);
    try {
      this.visit(data, depth);
    } catch (error) {
      throw under(`.encode(${name})`, error);
    } finally {
      encoding.delete(instance);
    }
    this.remember(instance);
    this.replacements.set(instance, [CODED, codec.name, data]);
  }
}
