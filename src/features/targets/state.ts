import TinyQueue from "tinyqueue";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Millis } from "../../protocol/ids.js";
import type { Amounts } from "../../protocol/resources.js";
import type { SweepTerms } from "../../protocol/sweeps.js";
import type { Rate, TargetSettings, TargetStatus } from "../../protocol/targets.js";
import type { Attempt, Task } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { ActorTables } from "../actors/state.js";
import type { BlockedList, WaitQueue } from "./wait-queues.js";

/** What has been said about one path or pattern. */
export interface TargetEntry {
  readonly id: string;
  /** By source, what the lists that have it say. */
  readonly lists: readonly (readonly [source: string, settings: TargetSettings])[];
  /** What was set by hand, which wins. It outlasts the lists, so that a disabled target comes back disabled. */
  readonly own: TargetSettings;
  /** Whether it was added by hand, and so stays without a list. */
  readonly isOwn: boolean;
}

export interface Settings {
  readonly limits: Amounts;
  readonly defaults: Amounts;
  readonly rate: Rate | null;
  readonly tags: readonly string[];
  readonly enabled: boolean;
  readonly replicaOf: string | null;
  readonly killOrphansAfter: Millis | null;
}

export interface Target {
  readonly path: string;
  readonly parent: Target | null;
  children: Set<Target> | null;
  /** How many entries are at it or below it. With any it is listed: sweeps see it. */
  listings: number;
  /** Read it with `settingsOf`. */
  settings: Settings;
  version: number;
  /** Null while nothing is charged to it. */
  used: Map<string, number> | null;
  /** The attempts that count against its rate and have not reported their start. */
  starting: number;
  /** What waits for room in it: tasks, and by sweep other targets. */
  blockedLists: Map<string, BlockedList> | null;
  blockedTargets: Map<object, BlockedTargets> | null;
}

/** Due targets of one sweep that wait for room in `blocker`. */
export interface BlockedTargets {
  readonly blocker: Target;
  readonly targets: Target[];
  isOpen: boolean;
}

/** The starts on a target that still count against its rate, oldest first. */
export interface Pace {
  readonly id: string;
  readonly starts: readonly (readonly [until: Millis, count: number])[];
}

/** Nothing starts on a target or below it until then, which is Infinity if it waits to be resumed. */
export interface Pause {
  readonly id: string;
  readonly until: Millis;
}

/** The indexes over a partition's targets, and what a step has yet to do about them. None is stored. */
class TargetIndex {
  /** Those that are listed, and any other for as long as something is charged to it or waits for it. */
  readonly targets = new Map<string, Target>();
  /** By the name that they stand for. */
  readonly replicas = new Map<string, Set<Target>>();
  readonly patterns = new Set<string>();
  /** Counts the changes of patterns, after which every target's settings are worked out again. */
  version = 0;
  listed = 0;
  /** The listed targets by path; null if they have changed. */
  sorted: Target[] | null = null;
  readonly waitQueues = new Map<string, WaitQueue>();

  readonly charged = new Set<Attempt>();
  /** The ends of backoffs and of rates' windows. Each only has something looked at again. */
  readonly alarms = new TinyQueue<{ at: Millis; ring(): void }>([], (a, b) => a.at - b.at);

  /** Targets that may have room or may be unused, and wait queues whose tasks have moved. */
  readonly dirtyTargets = new Set<Target>();
  readonly dirtyQueues = new Set<WaitQueue>();

  /** The paths and replicas' names that sweeps must look at again, each with all below it. */
  changed = new Set<string>();
  /** How many such reviews are in the cascade queue. */
  reviews = 0;
  /** When to look for orphans again. */
  nextOrphanAt: Millis = Infinity;
  /** Whether a sweep may have a run to offer. */
  mayOffer = false;
}

/** All that targets know of the sweeps feature, whose runs are tasks with a `sweep` key in place of targets' names. */
export interface Sweeper {
  /** The unit of a run, and the replicas that it may take. */
  choicesOf(tables: TargetTables, run: Task): [unit: string, choices: Target[]];
  /** Undefined for a sweep that has been deleted. */
  termsOf(tables: TargetTables, key: string): SweepTerms | undefined;
  /** The run is about to be killed, which is not to count as a failure. */
  forget(tables: TargetTables, run: Task, out: StepOutput): void;
  /** Something about the unit has changed. */
  review(tables: TargetTables, unit: string): void;
  onRoom(tables: TargetTables, target: Target): void;
  offerRuns(tables: TargetTables, spend: () => boolean, out: StepOutput): void;
  countsOn(tables: TargetTables, unit: string): TargetStatus["sweeps"];
}

export class TargetState {
  readonly targets = new Table<string, TargetEntry>();
  readonly paces = new Table<string, Pace>();
  readonly pauses = new Table<string, Pause>();
  readonly targetIndex = new TargetIndex();
}

export type TargetTables = ActorTables & TargetState & { readonly sweeper?: Sweeper };
