// V8 has several kinds of array, and compiles a function again for each new one that it meets. Rows keep to one.

/** Shared by the many rows whose list is empty. It is not frozen, which would put every array method on its slow path. */
export const NONE: readonly never[] = Object.assign([null as never], { length: 0 });

/** As `map`, whose result is of one kind before its caller is compiled and of another after. */
export function mapList<Item, Made>(items: readonly Item[], make: (item: Item) => Made): readonly Made[] {
  if (items.length === 0) return NONE;
  const made = [make(items[0] as Item)];
  for (let index = 1; index < items.length; index++) made.push(make(items[index] as Item));
  // A copy has no spare room.
  return items.length === 1 ? made : made.slice();
}

/** For a row or a frame, whose reader does not change it. */
export function idsOf<Id>(rows: readonly { id: Id }[]): Id[] {
  return mapList(rows, ({ id }) => id) as Id[];
}

/** For work that must not grow with the tables. */
export function firstFew<Item>(items: Iterable<Item>, count: number): Item[] {
  const few: Item[] = [];
  for (const item of items) if (few.push(item) === count) break;
  return few;
}
