import { inspect } from "heddle";
import { until } from "../support/waiting.js";

/** On a busy machine a run is suspended at earlier waits too, so the `lines` of its `file` say how far it must be. */
export async function suspended(ref, file, lines) {
  await file?.written(lines);
  await until(async () => (await inspect(ref)).state === "waiting");
}
