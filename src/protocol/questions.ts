// What operators ask of a partition's holder, which answers from memory with a bounded amount of work.
import type { Grants, Viewer } from "./access.js";
import type { Draft, Pending, Submission } from "./durable.js";
import type { Address } from "./ids.js";
import type { Amounts, Labels } from "./resources.js";
import type { Status } from "./status.js";
import type { Demand, Dump, Explanation, Filter, JobView, ListName, Meters, Page, Rows } from "./views.js";

export type Question =
  | { op: "grants"; viewer: Viewer }
  | { op: "status" }
  | { op: "list"; list: ListName; filter: Filter; limit: number; after: string | null }
  | { op: "job"; id: string }
  | { op: "explain"; id: string }
  | { op: "demand" }
  | { op: "meters" }
  | { op: "dump" }
  | { op: "submit"; submission: Submission }
  | { op: "result"; deployment: string; key: string }
  /** A job, a task or an actor. */
  | { op: "cancel"; id: string; force: boolean; by: string }
  /** It replaces what that user has asked for. */
  | { op: "minimum"; user: string; bundles: Minimum["bundles"] };

export interface Minimum {
  /** The user. */
  readonly id: string;
  readonly bundles: readonly { demand: Amounts; labels: Labels; count: number }[];
}

export const MAX_MINIMUM_SHAPES = 100;

/** Null is for an id that the tables do not have. */
export interface Answers {
  grants: Grants;
  status: Status;
  list: Page<Rows[ListName]>;
  job: JobView | null;
  explain: Explanation | null;
  demand: Demand;
  meters: Meters;
  dump: Dump;
  submit: Draft | Pending | { rejected: string };
  result: Draft | Pending | null;
  /** False if it had ended already. */
  cancel: boolean | null;
  minimum: true;
}

export interface Asked {
  kind: "question";
  address: Address;
  /** Null for an administrator. */
  grants: Grants | null;
  question: Question;
}

/** As JSON, which keeps users' names as they are in any key. */
export type Answered = { type: "answer"; json: string } | { type: "refusal"; isForbidden: boolean; message: string };
