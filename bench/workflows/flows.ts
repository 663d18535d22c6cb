import { sleep, step, workflow } from "heddle";

export const inRow = workflow("inRow", async (steps: number) => {
  let done = 0;
  while (done < steps) done += await step("one", () => 1);
  return done;
});

export const sideBySide = workflow("sideBySide", async (steps: number) => {
  const ones = await Promise.all(Array.from({ length: steps }, () => step("one", () => 1)));
  return ones.length;
});

/** Gives how late it woke, in milliseconds. */
export const sleeper = workflow("sleeper", async (until: number) => {
  await sleep(new Date(until));
  return Date.now() - until;
});
