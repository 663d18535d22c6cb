// How the kernel calls a feature. src/features/kv is the smallest one, and core.ts has the list.
import type { Grants } from "../protocol/access.js";
import type { CallTerms } from "../protocol/call-terms.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { Events, Topic } from "../protocol/events.js";
import type { Assignment } from "../protocol/frames.js";
import type { Millis } from "../protocol/ids.js";
import type { ListName, Rows } from "../protocol/lists.js";
import type {
  AttemptFailure,
  ClientMessage,
  JobProfile,
  Message,
  MessageOf,
  NodeMessage,
} from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { Answers, Question } from "../protocol/questions.js";
import type { Request, RequestOf, Response } from "../protocol/requests.js";
import type { Amounts } from "../protocol/resources.js";
import type { Decision } from "../scheduler/decisions.js";
import type { Turns } from "../scheduler/turns.js";
import type { Breaches } from "../state/invariants/counting.js";
import type { Attempt, Failure, HandleOwner, Job, Node, ObjectRecord, Task, TaskState } from "../state/records.js";
import type { Table } from "../state/table.js";
import type { Tables } from "../state/tables.js";
import type { Caller } from "./callers.js";
import type { Describer } from "./content.js";
import type { KeyedInput } from "./inputs.js";
import type { Lister } from "./listers.js";
import type { StepOutput } from "./step-output.js";
import type { TaskParts } from "./submit.js";

/** How an attempt at a task, or the task itself, has ended. */
export type TaskOutcome = (
  | { type: "finished"; attempt: Attempt; millis: Millis }
  /** It has another call's result. */
  | { type: "cached" | "debounced"; attempt: undefined }
  | { type: "retrying" | "failed" | "cancelled"; attempt: Attempt | undefined; error: ErrorRecord }
) & {
  /** Why it did not come from the cache, which says so before the history is told. */
  missed?: string | undefined;
};

/** What the kernel tells every feature. */
export interface Notices<State> {
  /** A new task has its row, and is about to look at its inputs. It is not called for a loaded one. */
  taskAdded(tables: State, task: Task, parts: TaskParts, out: StepOutput): void;
  /** A task has changed its state. */
  taskMoved(tables: State, task: Task, from: TaskState): void;
  /** An attempt is added (1), new or loaded, or removed (-1). */
  accountAttempt(tables: State, attempt: Attempt, sign: 1 | -1): void;
  /** An attempt is on its way to its node. A feature may add to what the node is told. */
  assigning(tables: State, attempt: Attempt, assignment: Assignment, describer: Describer, out: StepOutput): void;
  /** Before the kernel handles any message of an attempt. */
  heard(tables: State, attempt: Attempt, message: Message, out: StepOutput): void;
  /** After it has handled a report on an attempt that goes on. */
  reported(tables: State, attempt: Attempt, report: NodeMessage, out: StepOutput): void;
  /** A new job has its row. It is not called for a loaded one. */
  jobAdded(tables: State, job: Job): void;
  /** A job's way to its end. It is `cancelled` once its tasks are, and before its objects are freed. */
  jobMoved(tables: State, job: Job, stage: "admitted" | "finishing" | "cancelled" | "removed", out: StepOutput): void;
  /** What it has in `use` or what it `offer`s has changed, or it is `gone` with its attempts. */
  nodeChanged(tables: State, node: Node, change: "use" | "offer" | "gone"): void;
  /** A blob that is on one node alone: an attempt is given it to `read`, it is lost and `wanted`, or it has `left` that state. */
  localBlob(tables: State, object: ObjectRecord, event: "read" | "wanted" | "left", out: StepOutput): void;
  /** An event for the history. */
  record<Of extends Topic>(tables: State, topic: Of, event: Events[Of]): void;
  /** A call has thrown `RetryAfter` in this attempt. */
  askedToWait(tables: State, attempt: Attempt, wait: Millis): void;
  /** A task has started or was held back, so others may be let through, until `out.weight` reaches `limit`. */
  release(tables: State, limit: number, out: StepOutput): void;
  /** At each health check. */
  tick(tables: State, out: StepOutput): void;
}

/** What the kernel asks. The first feature that gives anything but false or undefined decides. */
export interface Queries<State> {
  /** A sentence about why such calls are refused. */
  checkCall(tables: State, spec: TaskSpec, job: Job | undefined): string | undefined;
  /** The same for what one call says beside its arguments, and for a request. */
  checkTerms(tables: State, terms: CallTerms, job: Job): string | undefined;
  checkRequest(tables: State, request: Request, caller: Caller): string | undefined;
  /** Whether the feature takes a task that has its inputs, in the scheduler's place. */
  takeReady(tables: State, task: Task): boolean;
  /** Whether the feature has taken back a task that was about to start. */
  holdBack(tables: State, task: Task, out: StepOutput): boolean;
  /** Whether a ready task should not start yet, nor those behind it in its task set. */
  isAhead(tables: State, task: Task): boolean;
  /** Whether the feature ends the task itself. `why` completes "… was cancelled". */
  takeCancel(tables: State, task: Task, cancel: { why: string; force: boolean }, out: StepOutput): boolean;
  /** Whether the feature has ended an attempt that finished with no outputs, and its task goes on. */
  takeSuspension(tables: State, attempt: Attempt, out: StepOutput): boolean;
  /** The same for a task that has failed for good. */
  takeFailure(tables: State, task: Task, failure: Failure, out: StepOutput): boolean;
  /** An attempt or a task has ended. True keeps that from the features before this one, and so out of the history. */
  taskOutcome(tables: State, task: Task, outcome: TaskOutcome): boolean;
  /** Whether an attempt's failure may be another call's doing, so that its task runs again uncharged. */
  isExcused(tables: State, attempt: Attempt, failure: AttemptFailure): boolean;
  /** Whether the attempt must have stopped before its node is given up. */
  isLimited(tables: State, attempt: Attempt): boolean;
  /** A new driver's profile with its queue, or why it is rejected. */
  placeJob(tables: State, profile: JobProfile, out: StepOutput): JobProfile | ErrorRecord | undefined;
  /** Another order of jobs than the fair one. The `starved` would reserve room. */
  turns(tables: State, jobs: Iterable<Job>, starved: ReadonlyMap<Job, unknown>): Turns | undefined;
  /** Decisions that come before the scheduler's own. */
  decide(tables: State): Iterable<Decision> | undefined;
  /** The room that the feature waits for, and would get if tasks ended. */
  awaitedRoom(tables: State): Iterable<Amounts> | undefined;
  /** Whether a row names the blob, or might yet if it `isStray`: its uploader is gone. */
  keepsBlob(tables: State, key: string, isStray: boolean): boolean;
  /** The versions of code that the feature may yet start tasks with, though no job uses them. */
  keptCode(tables: State): string[] | undefined;
  /** Whether the feature would make a lost blob again, once that is `wanted`. */
  canRemake(tables: State, object: ObjectRecord): boolean;
  /** Whether the feature has put the input off. */
  defer(tables: State, input: KeyedInput): boolean;
}

/** How a table's rows are stored. New fields go at the end of `Stored`, and are optional. */
export interface StoredForm<
  State = Tables,
  Row extends { id: string } = { id: string },
  Stored extends unknown[] = unknown[],
> {
  store(this: void, row: Row): Stored;
  /** Adds a stored row. The needed features' tables are loaded by then, and so are the kernel's, but see `ownsHandles`. */
  load(tables: State, id: Row["id"], stored: Stored): void;
  /** The objects that a row pins, other than its handle, for the invariants. */
  pins?(this: void, row: Row): readonly ObjectRecord[];
  /** Its rows are `HandleOwner`s, which are loaded before tasks. */
  readonly ownsHandles?: true;
}

/** What differs among the kinds of `HandleOwner`. */
export interface HandleRules<State = Tables, Owner = HandleOwner> {
  readonly kind: string;
  /** Nothing reaches its handle any more. */
  end(tables: State, owner: Owner, out: StepOutput): void;
  /** What it keeps charged, though nothing may be using it. */
  keepsCharged(tables: State, owner: Owner): Amounts;
  /** Whether other work waits behind it, so that senders should look for a forgotten handle. */
  blocksOthers?(tables: State, owner: Owner): boolean;
  /** How many of its tasks would wait for ever. */
  idleTasks?(owner: Owner): number;
  /** The tasks that its pending handle waits for, if it is no task's output. */
  makers?(tables: State, owner: Owner): readonly Task[];
}

/**
 * It may throw a `HeddleError` before its first change.
 * If it gives an object, the caller holds that and is told its id. If it gives undefined, it answers `requestId` itself later.
 */
export type RequestHandler<State = Tables, Body = Request> = (
  tables: State,
  caller: Caller,
  body: Body,
  out: StepOutput,
  requestId: number,
) => Response | ObjectRecord | undefined;
export type MessageHandler<State = Tables, Body = Message> = (
  tables: State,
  caller: Caller,
  message: Body,
  out: StepOutput,
) => void;
export type InputHandler<State = Tables, Body = unknown> = (tables: State, input: Body, out: StepOutput) => void;
export type QuestionHandler<State = Tables, Op extends Question["op"] = Question["op"]> = (
  tables: State,
  question: QuestionOf<Op>,
  grants: Grants | null,
  out: StepOutput,
) => Answers[Op];
export type QuestionOf<Op> = Extract<Question, { op: Op }>;

type RowIn<Field> = Field extends Table<string, infer Row> ? Row : never;
type TablesIn<Own> = { [Name in keyof Own]: Own[Name] extends { takeChanged(): unknown } ? Name : never }[keyof Own];

/** `Own` is its state. `State` is all that it sees: that, the kernel's, and that of the features it needs. */
export interface Feature<Own = object, State = Tables> {
  readonly name: string;
  /** The features whose state and code it uses. ESLint lets it import no others. */
  readonly needs: readonly string[];
  state(): Own;
  readonly tables: { [Name in TablesIn<Own>]: StoredForm<State, RowIn<Own[Name]>> };

  /** Handles what user code asks and waits for, such as `kv.get`. */
  readonly requests?: { [Op in Request["op"]]?: RequestHandler<State, RequestOf<Op>> };
  /** Handles what user code says with no answer, such as a stream's item. */
  readonly messages?: { [Type in ClientMessage["type"]]?: MessageHandler<State, MessageOf<Type>> };
  /** Handles, by their `kind`, the inbox's other entries and what the leader has found out itself. */
  readonly inputs?: Record<string, InputHandler<State, never>>;
  /** Answers the HTTP API and the commands. */
  readonly questions?: { [Op in Question["op"]]?: QuestionHandler<State, Op> };
  readonly lists?: { [Name in ListName]?: Lister<State, unknown, Rows[Name]> };
  readonly handles?: HandleRules<State>;
  readonly hooks?: Partial<Notices<State> & Queries<State>>;

  /** When it next has something to do by itself. */
  dueAt?(this: void, tables: State): Millis;
  /** Builds what its rows could not, once all tables are loaded. */
  load?(this: void, tables: State): void;
  /** Finds the work that was under way. It changes no row, and pauses often. */
  resume?(tables: State, out: StepOutput): Iterable<void>;
  /** One sentence for each breach of its invariants. Some hold only `atRest`, while no cascade is under way. */
  check?(this: void, tables: State, atRest: boolean): Breaches;
}
