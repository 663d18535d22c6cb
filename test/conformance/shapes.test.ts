// Graphs that take a short way on their node give what the long way would.
import { all, get, put, release } from "heddle";
import { expect, test } from "vitest";
import { failureOf, inEachMode, objectCount } from "../support/modes.js";
import { range } from "../support/range.js";
import { until } from "../support/waiting.js";
import { addOne, descend, failAt, gather, ramp, split, Splitter, spoil, sum } from "./fixtures/shapes.js";

const LARGE = 400_000;

inEachMode(() => {
  test("a recursion counts its leaves, and never has more going than there are CPUs", async () => {
    for (const slow of [false, false, true]) {
      const [leaves, most] = await get(descend.remote(6, slow));
      expect([leaves, most <= 2]).toEqual([64, true]);
    }
  });

  test("a lattice of short tasks has the right sums, and fails only below a failure", async () => {
    const lattice = (bad) => {
      let level = range(40).map((value) => failAt.remote(value, bad));
      while (level.length > 10) level = level.slice(1).map((ref, index) => sum.remote(level[index], ref));
      return level;
    };
    const expected = range(10).map((index) => (index + 15) * 2 ** 30);
    for (let round = 0; round < 3; round++) expect(await get(lattice(-1))).toEqual(expected);
    const [first, ...rest] = lattice(0);
    expect([(await failureOf(first)).code, await get(rest)]).toEqual(["TASK_FAILED", expected.slice(1)]);
  });

  test.each([true, false])("a chain of large results is right, with durable: %s", async (durable) => {
    for (let round = 0; round < 2; round++) {
      let last = ramp.options({ durable }).remote(LARGE);
      for (let link = 0; link < 8; link++) last = addOne.options({ durable }).remote(last);
      const values = await get(last);
      expect([values.length, values[0], values.at(-1)]).toEqual([LARGE, 8, LARGE + 7]);
    }
  });

  test("each reader of a large argument has an ordinary copy of its own", async () => {
    const values = Float64Array.from({ length: LARGE }, (_, index) => index);
    const expected = ["Float64Array", 1, LARGE - 1, 0, 0, 0];
    for (const shared of [put(values), ramp.remote(LARGE), put({ values })])
      expect(await get(range(12).map(() => spoil.remote(shared)))).toEqual(range(12).map(() => expected));
    const bytes = put(Buffer.alloc(8 * LARGE, 7));
    expect(await get(range(6).map(() => spoil.remote(bytes)))).toEqual(range(6).map(() => ["Buffer", 7, 7]));
  });

  test.each([true, false])(
    "many results of one call are read singly, and go with the last (durable: %s)",
    async (durable) => {
      const made = range(3).map((from) => split.options({ durable }).remote(from, 40, 60_000));
      const column = (to) => made.map((refs) => refs[to]);
      for (const to of [0, 20, 39]) {
        const expected = range(3).map((from) => [from, to, from + to]);
        using gathered = gather.remote(...column(to));
        expect(await get(gathered)).toEqual(expected);
      }
      using row = all(made[2]);
      const piece = (to) => (to === 1 ? 1 : { from: 2, to, bytes: Buffer.alloc(60_000, 2 + to) });
      expect(JSON.stringify(await get(row)) === JSON.stringify(range(40).map(piece))).toBe(true);
      const before = await objectCount();
      release([...made[0], ...made[1].slice(1)]);
      // Of six packs, only that of the piece that is left stays.
      await until(async () => (await objectCount()) <= before - 79 - 5);
      expect((await get(made[1][0])).bytes.at(-1)).toBe(1);
    },
  );

  test("so are those of an actor's call", async () => {
    using splitter = Splitter.create();
    const refs = splitter.split.options({ returns: 40 }).remote(5, 40, 60_000);
    expect(await get(gather.remote(refs[0], refs[39]))).toEqual([
      [5, 0, 5],
      [5, 39, 44],
    ]);
  });
});
