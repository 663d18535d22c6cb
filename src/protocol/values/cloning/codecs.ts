// The codecs that this process has declared, by class for writing and by name for reading.
import { messageOf, UsageError } from "../../errors.js";
import { show } from "../../units.js";

/** How the instances of one class cross a process. */
export interface Codec<Instance = unknown, Data = unknown> {
  /** It is stored with each value, and tells a reader which codec to use. */
  name: string;
  /** Gives the instance's state, as any value that can cross. */
  encode(instance: Instance): Data;
  /** Makes an equal instance of what `encode` gave. */
  decode(data: Data): Instance;
}

const byPrototype = new Map<unknown, Codec>();
const byName = new Map<string, Codec>();

export function addCodec(prototype: object, codec: Codec): void {
  byPrototype.set(prototype, codec);
  byName.set(codec.name, codec);
}

/** A subclass has none of its parent's, which would make it an instance of the parent. */
export function codecOf(prototype: unknown): Codec | undefined {
  return byPrototype.get(prototype);
}

export function decodeInstance(name: string, data: unknown): unknown {
  const codec = byName.get(name);
  if (!codec) {
    throw new UsageError(
      `A value was written with the codec ${show(name)}, which this process has not declared. ` +
        "Import the module that calls codec() for it, here and where the tasks are declared.",
    );
  }
  try {
    return codec.decode(data);
  } catch (error) {
    throw new UsageError(
      `The codec ${show(name)} cannot decode a value (${messageOf(error)}). ` +
        "Its decode must take whatever its encode has given, in earlier versions too.",
      { cause: error },
    );
  }
}
