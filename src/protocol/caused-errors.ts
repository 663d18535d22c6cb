// Node 20 writes an error's cause before its stack, which later versions refuse to read. All read the other order.
import { types } from "node:util";
import { serialize } from "node:v8";

const [MESSAGE, STACK] = [Buffer.from("m"), Buffer.from("s")];
const HEADER_LENGTH = 2;

const textOf = (text: string): Buffer => serialize(text).subarray(HEADER_LENGTH);
const markOf = (index: number): string => `\0heddle: the message and the stack of error ${index}\0`;

const PROBE = serialize(Object.assign(new Error("", { cause: 0 }), { stack: "stack" }));
const WRITES_STACK_LAST = PROBE.toString("latin1").endsWith("stack.");

/** What V8 writes of an error ahead of its cause, in the order that every version reads. */
function headOf(error: Error): Buffer {
  const message = Object.getOwnPropertyDescriptor(error, "message");
  return Buffer.concat([
    ...(message && "value" in message ? [MESSAGE, textOf(String(message.value))] : []),
    ...(typeof error.stack === "string" ? [STACK, textOf(error.stack)] : []),
  ]);
}

/** For as long as `write` runs, each error has a mark for a message, and no stack. */
function withMarks(errors: Error[], write: () => Buffer): Buffer {
  const saved = errors.map((error) => Object.getOwnPropertyDescriptors(error));
  try {
    errors.forEach((error, index) =>
      Object.defineProperties(error, {
        message: { value: markOf(index), configurable: true },
        stack: { value: undefined, configurable: true },
      }),
    );
    return write();
  } finally {
    errors.forEach((error, index) => {
      for (const key of ["message", "stack"] as const) {
        const before = saved[index]?.[key];
        if (before) Object.defineProperty(error, key, before);
        else Reflect.deleteProperty(error, key);
      }
    });
  }
}

function canBeMarked(error: Error): boolean {
  const isFree = (key: string): boolean => Object.getOwnPropertyDescriptor(error, key)?.configurable !== false;
  return Object.isExtensible(error) && isFree("message") && isFree("stack");
}

/** `caused` has the errors in `value` that have a cause, in the order in which V8 meets them. */
export function serializeWithErrors(value: unknown, caused: Error[]): Buffer {
  const errors = WRITES_STACK_LAST ? caused.filter(canBeMarked) : [];
  if (errors.length === 0) return serialize(value);
  const heads = errors.map(headOf);
  const marked = withMarks(errors, () => serialize(value));
  const parts: Buffer[] = [];
  let from = 0;
  for (const [index, head] of heads.entries()) {
    const mark = Buffer.concat([MESSAGE, textOf(markOf(index))]);
    const at = marked.indexOf(mark, from);
    // A getter may give V8 another value than it gave before.
    if (at < 0) return serialize(value);
    parts.push(marked.subarray(from, at), head);
    from = at + mark.length;
  }
  return Buffer.concat([...parts, marked.subarray(from)]);
}

/** For what V8 has already copied, and so has no getters and nothing to refuse. */
export function serializeCloned(value: unknown): Buffer {
  const seen = new Set<object>();
  const visit = (each: unknown): void => {
    if (typeof each !== "object" || each === null || seen.has(each) || ArrayBuffer.isView(each)) return;
    seen.add(each);
    if (types.isNativeError(each)) visit(each.cause);
    else for (const item of types.isMap(each) || types.isSet(each) ? each : Object.values(each)) visit(item);
  };
  visit(value);
  const hasCause = (each: object): each is Error => types.isNativeError(each) && Object.hasOwn(each, "cause");
  return serializeWithErrors(value, [...seen].filter(hasCause));
}
