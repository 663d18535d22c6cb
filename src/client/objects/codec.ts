import { checkKeys, expect } from "../../protocol/checks.js";
import { factsOf } from "../../protocol/values/cloning/classes.js";
import { addCodec, codecOf, type Codec } from "../../protocol/values/cloning/codecs.js";
import { sharedName } from "../../protocol/values/cloning/error-parts.js";
import { UsageError } from "../../protocol/errors.js";
import { show } from "../../protocol/units.js";
import { Declarations } from "../modules.js";
import { Ref } from "./ref.js";

const declared = new Declarations<null>("codec");

function arrivesAsItself(prototype: object): boolean {
  const { kind } = factsOf(prototype);
  if (kind === "error") return sharedName(prototype) !== undefined;
  return kind !== "instance" || prototype === Ref.prototype;
}

/**
 * Declares how the instances of a class cross a process, so that they arrive as instances. Call it at the top level of
 * a module. A subclass needs a codec of its own.
 */
export function codec<Instance extends object, Data>(
  Class: { readonly prototype: Instance; readonly name: string },
  options: Codec<Instance, Data>,
): void {
  const isClass = typeof Class === "function" && typeof (Class as { prototype: unknown }).prototype === "object";
  const { prototype, name } = expect<typeof Class>(Class, isClass, "The first argument of codec()", "a class");
  const subject = `the codec of ${name || "a class"}`;
  checkKeys(options, ["name", "encode", "decode"], subject);
  for (const key of ["encode", "decode"] as const)
    expect(options[key], typeof options[key] === "function", `The option "${key}" of ${subject}`, "a function");
  if (arrivesAsItself(prototype)) throw new UsageError(`A ${name} arrives as it is: remove its codec.`);
  const earlier = codecOf(prototype);
  if (earlier) throw new UsageError(`${name} has the codec ${show(earlier.name)} already: declare one for each class.`);
  declared.add(options.name, null);
  addCodec(prototype, { ...options });
}
