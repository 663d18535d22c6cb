// What operators ask of a partition's leader, which answers from memory with a bounded amount of work.
import type { Grants, Viewer } from "./access.js";
import type { EmitPage } from "./emits.js";
import type { Draft, Pending, Submission } from "./submissions.js";
import type { Address, Millis } from "./ids.js";
import type { Amounts, Labels } from "./resources.js";
import type { ListName, Rows } from "./lists.js";
import type { Status } from "./status.js";
import type { Demand, Dump, Explanation, Filter, JobView, Meters, Page } from "./views.js";
import type { Sending } from "./workflows.js";
import type { FoundRuns, RunFilter, RunRow } from "./runs.js";
import type { SeriesFilter, SeriesPart } from "./series.js";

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
  | { op: "follow"; deployment: string; key: string; after: string | null }
  /** With no deployment, the key is one of `queue`. */
  | ({ op: "send"; queue: string } & Sending)
  | { op: "clearCache"; task: string | null; queue: string | null }
  /** A job, a task or an actor; or with `isRun`, all tasks of a run. */
  | { op: "cancel"; id: string; force: boolean; by: string; isRun?: boolean | undefined }
  /** `before` is a position. */
  | { op: "runs"; filter: RunFilter; before: string | null; limit: number; from?: Millis | undefined }
  | { op: "run"; id: string }
  | ({ op: "rerun" } & Rerun)
  | { op: "pause"; deployment: string; isPaused: boolean }
  | { op: "series"; filter: SeriesFilter }
  /** It replaces what that user has asked for. */
  | { op: "minimum"; user: string; bundles: Minimum["bundles"] };

/** A run that has ended, as its record has it. */
export interface Rerun extends Pick<RunRow, "id" | "kind" | "deployment" | "queue" | "user" | "owner"> {
  key: string;
  call: Uint8Array;
  /** Even if it has succeeded, or cannot go on from its journal. */
  force: boolean;
}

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
  /** Its values are in base64. */
  follow: EmitPage<string> | null;
  /** False if the run has ended. */
  send: boolean | { rejected: string };
  /** How many entries go. */
  clearCache: number;
  /** False if it had ended already. */
  cancel: boolean | null;
  minimum: true;
  runs: FoundRuns;
  /** Its detail is packed, in base64. Null too for one that is in a segment. */
  run: { row: RunRow; detail: string } | null;
  /** The id of the new run. */
  rerun: string | { rejected: string };
  /** False if it was so already. */
  pause: boolean | null;
  series: SeriesPart;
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
