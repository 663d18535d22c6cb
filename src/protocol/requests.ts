// What user code asks the core for, and is answered. Keys and names belong to the tenant queue of its job.
import type { EmitPage } from "./emits.js";
import type { Timetable, Version } from "./submissions.js";
import type { Topic } from "./events.js";
import type { Content } from "./frames.js";
import type { Millis, ObjectId } from "./ids.js";
import type { Call } from "./messages.js";
import type { TaskSpec } from "./options.js";
import type { Amounts } from "./resources.js";
import type { SweepPolicy, SweepStatus, SweepTerms } from "./sweeps.js";
import type { ListChanges, TargetList, TargetSettings, TargetStatus } from "./targets.js";
import type { JournalPage, Sending } from "./workflows.js";

export const STRATEGIES = ["pack", "spread", "strict-pack", "strict-spread"] as const;
export type Strategy = (typeof STRATEGIES)[number];

export const MAX_BUNDLES = 1000;
export const MAX_POOL_SIZE = 1000;
/** Of one namespace, so that listing it stays quick. */
export const MAX_KV_KEYS = 100_000;

export type Request =
  | { op: "submit"; spec: TaskSpec; call: Call; key: string | null; ttl: Millis; retry: boolean }
  | { op: "lookup"; key: string; deployment: string | null }
  | { op: "keep"; name: string; id: ObjectId }
  | { op: "drop"; name: string }
  /** True once the object's bytes are in the blob store, and with `isDeep` those of all that it and its tasks refer to. Ask until it is. */
  | { op: "secure"; id: ObjectId; isDeep: boolean }
  | { op: "schedule"; name: string; timetable: Timetable; spec: TaskSpec; call: Call }
  | { op: "unschedule"; name: string }
  | {
      op: "deploy";
      name: string;
      hash: string;
      tasks: Version["tasks"];
      keep: number;
      filePrefixes?: string[] | undefined;
      /** All its partitions, if it has several. */
      spans?: string[] | undefined;
    }
  | { op: "rollback"; name: string; version: string | null }
  | { op: "undeploy"; name: string }
  | { op: "findActor"; name: string; className: string }
  | { op: "kill"; id: ObjectId }
  | { op: "group"; bundles: Amounts[]; strategy: Strategy; name: string | null; detached: boolean }
  | { op: "findGroup"; name: string }
  | { op: "ungroup"; id: ObjectId }
  /** Answered when the stream has items past `from`, or has ended. */
  | { op: "next"; id: ObjectId; from: number }
  /** Answered when its task has emitted more, has ended, or has been quiet for long. */
  | { op: "follow"; id: ObjectId; after: string | null }
  | { op: "kvSet"; namespace: string; key: string; bytes: Uint8Array; ifAbsent: boolean }
  | { op: "kvGet"; namespace: string; key: string }
  | { op: "kvDelete"; namespace: string; key: string }
  | { op: "kvKeys"; namespace: string; prefix: string }
  | { op: "journal"; from: number }
  | ({ op: "send" } & Sending)
  /** Gives the cache's copy of a user's file, or null. An `upload` is ended as that copy instead, which gives true. */
  | { op: "reuse"; source: string; upload: ObjectId | null }
  | { op: "cursor"; topic: Topic }
  | TargetRequest
  | SweepRequest;

type TargetRequest =
  /** It changes what `settings` names. With `mustExist` an unknown target is refused. */
  | { op: "setTarget"; path: string; settings: TargetSettings; mustExist: boolean }
  | { op: "removeTarget"; path: string }
  /** With no `wait`, until it is resumed. */
  | { op: "pauseTarget"; path: string; wait: Millis | null }
  | { op: "resumeTarget"; path: string }
  /** It replaces what `source` has listed before. */
  | { op: "applyTargets"; source: string; list: TargetList }
  /** One page, in the order of paths. */
  | { op: "listTargets"; pattern: string | null; after: string };

type SweepRequest =
  | { op: "sweep"; name: string; terms: Partial<SweepTerms> & { targets: string }; spec: TaskSpec; call: Call }
  | { op: "changeSweep"; name: string; terms: Partial<SweepTerms> }
  | { op: "forgive"; name: string; target: string | null }
  | { op: "deleteSweep"; name: string }
  | { op: "sweepStatus"; name: string }
  /** With null it only asks. */
  | { op: "sweepPolicy"; policy: SweepPolicy | null };

/** Their answers need not wait for Redis's replicas. Any other request may change what outlives its caller. */
export const UNREPLICATED_OPS: ReadonlySet<Request["op"]> = new Set([
  ...(["lookup", "secure", "next", "journal", "cursor", "kvGet", "kvKeys", "listTargets", "sweepStatus"] as const),
  ...(["findActor", "kill", "group", "findGroup", "ungroup", "reuse", "follow"] as const),
]);

export type RequestOf<Op extends Request["op"]> = Extract<Request, { op: Op }>;

/** An item of a stream, which its reader then holds. A small one brings its content. */
export type StreamItem = [id: ObjectId, content: Content | null];

export interface FoundGroup {
  id: ObjectId;
  size: number;
}

/** An object's id is held by the caller from then on. A boolean says whether anything changed. */
export type Response =
  | string
  | boolean
  | number
  | null
  | Uint8Array
  | string[]
  | StreamItem[]
  | FoundGroup
  | JournalPage
  | EmitPage
  | ListChanges
  | TargetStatus[]
  | SweepStatus;
