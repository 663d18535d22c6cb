import type { Millis } from "../../protocol/ids.js";
import type { BatchTables } from "../batches/state.js";
import type { CacheTables } from "../cache/state.js";
import type { LineageTables } from "../lineage/state.js";
import type { DeadlockTables } from "../deadlocks/state.js";
import type { GroupTables } from "../groups/state.js";
import type { HistoryTables } from "../history/state.js";
import type { ProducerTables } from "../producers/state.js";
import type { SerialTables } from "../serial/state.js";
import type { StreamTables } from "../streams/state.js";
import type { SweepTables } from "../sweeps/state.js";
import type { ScheduleTables } from "../schedules/state.js";

export class InspectState {
  /** Where long listings have got to, by their cursors, for the few seconds in which the next page may be asked for. */
  readonly bookmarks = new Map<string, { rest: Iterator<unknown>; at: Millis }>();
}

export type InspectTables = BatchTables &
  CacheTables &
  SerialTables &
  LineageTables &
  DeadlockTables &
  GroupTables &
  HistoryTables &
  ProducerTables &
  ScheduleTables &
  StreamTables &
  SweepTables &
  InspectState;
