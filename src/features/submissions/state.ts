import type { ErrorRecord } from "../../protocol/errors.js";
import type { JobId, Millis, TaskId } from "../../protocol/ids.js";
import type { Original, ReplyTo } from "../../protocol/submissions.js";
import type { Claim } from "../../state/claims.js";
import { Deadlines } from "../../state/deadlines.js";
import type { KeyUse } from "../../state/keys.js";
import { NONE } from "../../state/lists.js";
import type { ObjectRecord, Subscriber } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { RunTables } from "../runs/state.js";
import { ArchiveIndex, type Archive, type Recall } from "./archives.js";

/** The fingerprint of a key whose archive is lost. Any call matches it. */
export const UNKNOWN_CALL = "";

/** A key, with the result that it stands for. */
export interface Ticket extends Subscriber {
  readonly id: string;
  readonly job: JobId;
  /** A submitted task's name, or a message's fingerprint. It speaks for a ticket that has no `use`. */
  readonly fingerprint: string;
  readonly use: KeyUse | null;
  /** Which run of its work this is. Each `retry` of a failure is another. */
  readonly run: number;
  /** Until its work has succeeded: the owners of the keys below it, by the path of their task in the message. */
  readonly keyOwners: readonly [path: string, owner: TaskId][];
  readonly result: ObjectRecord;
  /** For a large result: its bytes as producers get them, and their content type. */
  readonly exported: readonly ObjectRecord[];
  readonly ttl: Millis;
  /** As for a `Submission`. */
  readonly isBrief?: boolean | undefined;
  /** When it expires; null until its work has ended. */
  readonly due: Millis | null;
  /** The copies of its message that are not answered yet. */
  readonly waiting: readonly ReplyTo[];
  /** Who first sent its message, by a token or a `userId`. */
  readonly user?: string | undefined;
}

/** Something to tell a producer, until a replica has delivered it. */
export type Answer = {
  readonly id: string;
  readonly key: string;
  /** It is given up after this. */
  readonly expires: Millis;
} & AnswerBody;

export type AnswerBody =
  | {
      readonly to: ReplyTo;
      /** The result, or what a ticket has `exported`. */
      readonly objects: readonly ObjectRecord[];
      /** The id of its ticket, if that `isBrief`. */
      readonly brief: string | undefined;
    }
  | { readonly to: ReplyTo; readonly error: ErrorRecord }
  /** A dead letter. */
  | { readonly original: Original; readonly error: ErrorRecord };

export interface KeptName {
  readonly id: string;
  readonly object: ObjectRecord;
  /** Who kept it. Release 0.1 did not store that. */
  readonly user: string | null;
}

export class SubmissionState {
  readonly tickets = new Table<string, Ticket>();
  readonly archives = new Table<string, Archive>();
  readonly recalls = new Table<string, Recall>();
  readonly answers = new Table<string, Answer>();
  readonly names = new Table<string, KeptName>();
  readonly expiries = new Deadlines<Ticket | Archive>();
  readonly archived = new ArchiveIndex();
}

export type SubmissionTables = RunTables & SubmissionState;

export function objectsOfTicket({ result, exported }: Ticket): ObjectRecord[] {
  return [result, ...exported];
}

export function objectsOfAnswer(answer: Answer): readonly ObjectRecord[] {
  return "objects" in answer ? answer.objects : NONE;
}

export function claimOfTicket(tables: SubmissionTables, ticket: Ticket): Claim {
  return { objects: objectsOfTicket(ticket), job: tables.jobs.get(ticket.job) };
}

export function setDue(tables: SubmissionTables, ticket: Ticket, due: Millis | null): void {
  tables.tickets.edit(ticket).due = due;
  tables.expiries.add(ticket);
}
