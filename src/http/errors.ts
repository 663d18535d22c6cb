import { RejectedError, UsageError } from "../protocol/errors.js";

/** A request that is well-formed, for something that is not there or not the caller's. */
export class NotFound extends UsageError {}
export class Forbidden extends UsageError {}
export class Unauthorized extends UsageError {}

/** The same request will do later. */
export class OutOfCredit extends RejectedError {}
