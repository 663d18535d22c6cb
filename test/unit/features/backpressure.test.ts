import { expect, test } from "vitest";
import { inline, scenario } from "../support/scenario.js";

/** Makers of 1 MiB on one node, and their readers, one at a time, on another. */
function pipeline(readerNodes = { b: { labels: { reads: "yes" } } }) {
  const sim = scenario({ nodes: { a: { labels: { makes: "yes" } }, ...readerNodes } });
  const makers = sim.driver.submitMany(100, { name: "make", labels: { makes: "yes" } });
  const readers = makers.map((maker) => sim.submit({ name: "read", labels: { reads: "yes" }, inputs: [maker] }));
  let made = 0;
  const makeAll = (millis = 1) => {
    for (let [next] = sim.placed(makers); next; [next] = sim.placed(makers), made++) {
      sim.now += 1;
      sim.finish(next, sim.nodes.a.blob("1Mi"), millis);
    }
    return made;
  };
  return { sim, makers, readers, makeAll };
}

test("fast makers stay a bounded way ahead of a slow reader, and everything ends", () => {
  const { sim, readers, makeAll } = pipeline();
  const ahead = readers.map((reader, read) => {
    const unread = makeAll() - read;
    sim.now += 100;
    sim.finish(reader, inline("read"));
    return unread;
  });
  expect([Math.max(...ahead) <= 22, Math.min(...ahead.slice(0, 50)) >= 10]).toEqual([true, true]);
  expect(sim.get(readers.at(-1))).toBe("read");
});

test("makers that take longer than all that waits to be read are not held back", () => {
  expect(pipeline().makeAll(3_600_000)).toBe(100);
});

test("makers go on when their readers cannot start at all", () => {
  const { sim, makeAll } = pipeline({});
  expect(makeAll()).toBeLessThan(22);
  sim.pass(11_000);
  expect(makeAll()).toBe(100);
});

test("a maker whose result is asked for is not held back", () => {
  const { sim, makers, makeAll } = pipeline();
  sim.driver.watch(...makers);
  expect(makeAll()).toBe(100);
});
