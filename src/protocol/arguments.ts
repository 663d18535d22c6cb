/** An argument's position, or the keys that lead to a place inside the arguments. */
export type Place = number | (string | number)[];

/** A call's arguments as they are serialized: the values, where its inputs' values go, and where `s3://` files go. */
export type Arguments = [values: unknown[], places: Place[], files?: [place: Place, url: string][]];

export function setAt(values: unknown[], place: Place, value: unknown): void {
  const keys = typeof place === "number" ? [place] : place;
  const parent = keys.slice(0, -1).reduce<object>((inside, key) => Reflect.get(inside, key) as object, values);
  // The place exists already as an own property, so even `__proto__` is only data here.
  Reflect.set(parent, keys.at(-1) as string | number, value);
}

export function joinArguments([values, places]: Arguments, inputs: unknown[]): unknown[] {
  places.forEach((place, index) =>
    typeof place === "number" ? (values[place] = inputs[index]) : setAt(values, place, inputs[index]),
  );
  return values;
}
