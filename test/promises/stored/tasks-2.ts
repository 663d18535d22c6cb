// The code of what format 2 has added.
import { receive, step, task, workflow } from "heddle";

export const approval = workflow("approval", async () => [
  await step("charge", () => "charged"),
  await receive("approved"),
]);
/** The first of a serial keeps its turn until it is sent "go". */
export const inTurn = workflow("inTurn", async (number) => (number === 1 && (await receive("go")), number));
export const stamp = task("stamp", () => Date.now(), { cache: { ttl: "36500d" } });
