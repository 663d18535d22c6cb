// A command's argument that is an id, or else a key.
import { NotFound } from "../../http/errors.js";
import { unknownRun } from "../../http/inspect/runs.js";

export async function unlessUnknown<Found>(look: () => Promise<Found>): Promise<Found | NotFound> {
  try {
    return await look();
  } catch (error) {
    if (error instanceof NotFound) return error;
    throw error;
  }
}

/** Every id has a dot. */
export function unknownName(name: string, asId: NotFound): NotFound {
  return name.includes(".") ? asId : unknownRun(name);
}
