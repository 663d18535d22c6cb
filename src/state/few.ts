/** For work that must not grow with the tables. */
export function firstFew<Item>(items: Iterable<Item>, count: number): Item[] {
  const few: Item[] = [];
  for (const item of items) if (few.push(item) === count) break;
  return few;
}
