// Tasks' inputs and results as operators may see them.
import { type Arguments, joinArguments, setAt } from "../../protocol/arguments.js";
import { formatSize } from "../../protocol/units.js";
import { safely } from "../../protocol/errors.js";
import { isInPlace, unpackSmallFile } from "../../protocol/values/files.js";
import { Described, preview } from "../../protocol/values/preview.js";
import { decodeValue } from "../../protocol/values/values.js";
import { idsOf } from "../../state/lists.js";
import { canonical } from "../../state/objects.js";
import type { ObjectRecord, Task } from "../../state/records.js";
import { objectRow } from "../../state/views.js";

const LONGEST_PREVIEW = 2000;
const UNREADABLE = "<not readable here>";
/** How many objects of one value are decoded. */
const MOST_OBJECTS = 20;

function decode(bytes: Uint8Array, refs: readonly ObjectRecord[]): unknown {
  if (isInPlace(bytes) || unpackSmallFile(bytes)) return new Described("a file");
  return decodeValue({ bytes, refs: idsOf(refs) }, (id) => new Described(`ref ${id}`), { asData: true });
}

function valueOf(object: ObjectRecord, budget: { left: number }): unknown {
  const end = canonical(object);
  const { state } = end;
  if (budget.left-- > 0 && state.kind === "inline") return decode(state.bytes, state.contains);
  if (budget.left > 0 && state.kind === "list" && state.members.length <= MOST_OBJECTS)
    return state.members.map((member) => valueOf(member, budget));
  const { size } = objectRow(end);
  return new Described(size > 0 ? `a value of ${formatSize(size)}` : `ref ${object.id}`);
}

export function previewOfObject(object: ObjectRecord, most = LONGEST_PREVIEW): string {
  return safely(() => preview(valueOf(object, { left: MOST_OBJECTS }), most)) ?? UNREADABLE;
}

export function previewOfInput({ args, inputs, refs }: Task, most = LONGEST_PREVIEW): string {
  const read = (): unknown => {
    const budget = { left: MOST_OBJECTS };
    // Large arguments are its last input.
    const parts = args ? decode(args, refs) : valueOf(inputs.at(-1) as ObjectRecord, budget);
    if (parts instanceof Described) return parts;
    const values = joinArguments(
      parts as Arguments,
      inputs.slice(0, MOST_OBJECTS).map((input) => valueOf(input, budget)),
    );
    for (const [place, url] of (parts as Arguments)[2] ?? []) setAt(values, place, url);
    return values;
  };
  return safely(() => preview(read(), most)) ?? UNREADABLE;
}
