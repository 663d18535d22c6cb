/** The only source of chance in a run, so that a seed replays. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = Math.imul(seed + 1, 0x9e3779b1);
  }

  fraction() {
    let bits = (this.state = (this.state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  /** Both ends are possible. */
  int(least: number, most: number) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.int(0, items.length - 1)];
  }

  /** Up to `most` of the items, with repeats. */
  some<Item>(items: readonly Item[], most: number) {
    return items.length === 0 ? [] : Array.from({ length: this.int(0, most) }, () => this.pick(items));
  }

  shuffle<Item>(items: Iterable<Item>) {
    const keyed = [...items].map((item) => ({ item, key: this.fraction() }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }
}
