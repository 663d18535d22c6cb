// Compiled and never run, like uses.ts.
import { actor, get, getActor, group, kill, kv, put, release, subscribe, task } from "heddle";
import type { ActorHandle, Ref, Stream } from "heddle";
import type { is as Is } from "./uses.js";

declare const is: typeof Is;

class Tally {
  count = 0;
  constructor(readonly label: string) {}
  async init() {}
  add(amount: number) {
    return (this.count += amount);
  }
  async both(): Promise<[string, number]> {
    return [this.label, this.count];
  }
  async *upTo(last: number) {
    yield last;
  }
}

const Counter = actor("counter", Tally);
const bump = task("bump", (counter: ActorHandle<Tally>) => counter.add.remote(1));
const lines = task("lines", async function* (text: string) {
  yield* text.split("\n");
});

export async function actors() {
  const counter = Counter.options({ restarts: 1 }).create(put("a"));
  is<Ref<number>>()(counter.add.remote(put(1)));
  is<[Ref<string>, Ref<number>]>()(counter.both.options({ returns: 2 }).remote());
  is<Stream<number>>()(counter.upTo.remote(3));
  is<Ref<number>>()(bump.remote(await getActor(Counter, "a")));
  is<Ref<number>>()((await get(put({ counter }))).counter.add.remote(1));
  for await (const sum of Counter.pool({ size: 2 }, "a").add.map([1, 2])) is<number>()(sum);
  await kill(counter);
  release(counter);
  // @ts-expect-error a wrong argument of the constructor
  Counter.create(1);
  // @ts-expect-error a wrong argument of a method
  counter.add.remote("1");
  // @ts-expect-error a field is not a method
  counter.count.remote();
  // @ts-expect-error nor is a hook
  counter.init.remote();
  // @ts-expect-error not a handle
  await kill(put(1));
}

export async function streams() {
  for await (const ref of lines.options({ ahead: 8 }).remote("a")) is<Ref<string>>()(ref);
  is<string[]>()(await lines.local(["a"]));
  // @ts-expect-error a stream is not one value
  await get(lines.remote("a"));
  // @ts-expect-error only a stream runs ahead
  bump.options({ ahead: 8 });
}

export async function services() {
  const reserved = await group([{ cpu: 1 }], { strategy: "strict-pack" });
  bump.options({ group: reserved }).options({ group: reserved.bundle(0) });
  // @ts-expect-error not a group
  bump.options({ group: 0 });
  is<number | undefined>()(await kv.namespace("a").get<number>("b"));
  for await (const event of subscribe("logs")) if (event.type !== "missed") is<string>()(event.text);
  // @ts-expect-error not a topic
  subscribe("weather");
}
