import { ConnectionError, RejectedError, UsageError } from "../protocol/errors.js";
import { clip, show } from "../protocol/units.js";

/** A request that is well-formed, for something that is not there or not the caller's. */
export class NotFound extends UsageError {}
export class Forbidden extends UsageError {}
export class Unauthorized extends UsageError {}

/** The same request will do later. */
export class OutOfCredit extends RejectedError {}
export class Conflict extends UsageError {}

export function noLeader(partition: string): ConnectionError {
  return new ConnectionError(`No replica holds partition ${show(partition)}: start one with "heddle scheduler".`);
}

export function unknownId(what: string, id: string): NotFound {
  return new NotFound(
    `There is no ${what} ${show(clip(id, 200))}, now or in the history: check the id with "heddle list".`,
  );
}

export function foreignCursor(cursor = ""): UsageError {
  return new UsageError(`The cursor ${show(clip(cursor, 80))} is not one of this list's: leave it out to start again.`);
}
