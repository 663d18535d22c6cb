export type Breaches = Iterable<string>;

export class Counter<Key> extends Map<Key, number> {
  add(key: Key, amount = 1): void {
    this.set(key, this.of(key) + amount);
  }

  of(key: Key): number {
    return this.get(key) ?? 0;
  }
}

export function* differs(what: string, kept: number, counted: number): Breaches {
  if (kept !== counted) yield `${what} is ${kept} in the books, but the rows add up to ${counted}.`;
}
