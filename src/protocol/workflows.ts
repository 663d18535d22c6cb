// A workflow's journal and its mail, as they travel between the core and the run.
import type { Millis, ObjectId } from "./ids.js";
import type { Call } from "./messages.js";
import type { TaskSpec } from "./options.js";

export const ENTRY_KINDS = ["value", "error", "call", "cancel"] as const;
export const LONGEST_ENTRY_NAME = 300;
export const CANCEL_ENTRY = "cancel";

/** One thing that a run has been given, or a call that it has made. The core never opens its bytes. */
export interface Entry {
  /** What was asked for, and its count, as in `step charge#1`. A sleep or a retried step has several. */
  name: string;
  kind: (typeof ENTRY_KINDS)[number];
  /** Null for a call, and for a large value, which is then the last of `refs`. */
  bytes: Uint8Array | null;
  /** For a call, its outputs; none if it has failed and is to be made again. */
  refs: ObjectId[];
  /** It came after the failure of an earlier run. It is used if it is asked for, and is not missed otherwise. */
  isSpare?: boolean | undefined;
}

/** `next` is where the rest begins, or null. */
export interface JournalPage {
  entries: Entry[];
  next: number | null;
}

/** A message that was sent to a run. Its bytes are those of a call with one argument. */
export interface Mail {
  id: string;
  name: string;
  bytes: Uint8Array;
}

/** What a run is given with each attempt. */
export interface WorkflowState extends JournalPage {
  id: string;
  mail: Mail[];
  /** Set while a cancel is yet to be thrown. It completes "… was cancelled". */
  cancel: string | null;
}

/** A run goes on at the first of these. */
export interface Waits {
  wait: Millis | null;
  objects: ObjectId[];
  mail: string[];
}

export type WorkflowMessage =
  /** An entry, with the call that it makes or the mail that it `takes`, all or none. */
  | { type: "record"; entry: Entry; submit?: { spec: TaskSpec; calls: Call[] } | undefined; takes?: string | undefined }
  /** Its attempt is about to end with no outputs. */
  | { type: "suspend"; waits: Waits }
  /** It is about to fail with the error of this entry. */
  | { type: "blame"; name: string };

export type WorkflowReply = { type: "mail"; mail: Mail } | { type: "cancelled"; why: string };

export function isForRun(reply: { type: string }): reply is WorkflowReply {
  return reply.type === "mail" || reply.type === "cancelled";
}

/** For an attempt whose run has not begun. Were the reply dropped, later mail would overtake it. */
export function addToState(state: WorkflowState | undefined, reply: WorkflowReply): void {
  if (state && reply.type === "mail") state.mail.push(reply.mail);
  else if (state && reply.type === "cancelled") state.cancel ??= reply.why;
}

export interface Sending {
  /** Of a submitted call or a message, or the id of the run's ref. */
  key: string;
  deployment: string | null;
  name: string;
  /** A second message with this id does not count. */
  id: string | null;
  bytes: Uint8Array;
}

/** A run's journal, as `explain` shows it. */
export interface JournalView {
  /** The key that messages are sent to. */
  key: string;
  entries: number;
  /** The latest, each once. */
  steps: { name: string; state: "done" | "failed" | "called" | "cancelled"; at: Millis }[];
  /** The names of messages that it has not received yet. */
  mail: string[];
}
