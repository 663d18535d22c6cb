import { task } from "heddle";

export * from "../producers/fixtures/tasks.js";

/** Too large for an answer, and not JSON. */
export const knot = task("knot", () => {
  const value = { text: "x".repeat(300_000), self: null };
  return (value.self = value);
});
