import type { Millis, ObjectId } from "../../protocol/ids.js";
import type { Strategy } from "../../protocol/requests.js";
import type { Amounts } from "../../protocol/resources.js";
import { accountHandle, isPlaced } from "../../state/handles.js";
import { moveBundle } from "../../state/ledger.js";
import { FIRST_PATIENCE } from "../../state/policy.js";
import type { Bundle, BundleOwner, Node, ObjectRecord } from "../../state/records.js";
import { newAccount } from "../../state/rows.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

export interface Group extends BundleOwner {
  readonly kind: "group";
  /** Pending until the group is placed for the first time. */
  readonly handle: ObjectRecord;
  /** As `nameId` makes it. */
  readonly name: string | null;

  readonly strategy: Strategy;
  /** Its place in the order of asking. */
  readonly serial: number;
  /** A gang's go one by one, as tasks replace them. */
  readonly bundles: readonly Bundle[];
  /** For a gang, when its placeholders time out. */
  readonly due: Millis | null;
  // derived
  /** Whether the nodes could take it if they were empty; null if that is not known since they changed. */
  isFeasible: boolean | null;
}

export class GroupState {
  readonly groups = new Table<ObjectId, Group>();
  /** Those that are not removed, by `nameId`. */
  readonly groupsByName = new Map<string, Group>();
  /** Groups that hold a gang's placeholders. */
  readonly gangs = new Set<Group>();
  /** Groups with a bundle that has no node, and those that wait for their work to stop. */
  readonly pendingGroups = new Set<Group>();
  readonly removedGroups = new Set<Group>();
}

export type GroupTables = Tables & GroupState;

type GroupFields = Pick<Group, "handle" | "name" | "detached" | "strategy" | "serial" | "isRemoved" | "due">;

export function newGroup(stored: GroupFields, demands: readonly Amounts[]): Group {
  const bundles: Bundle[] = [];
  const group: Group = {
    kind: "group",
    id: stored.handle.id,
    ...stored,
    bundles,
    tasks: new Set(),
    isFeasible: null,
    reservations: new Set(),
    servedAt: Infinity,
    patience: FIRST_PATIENCE,
  };
  for (const [index, demand] of demands.entries()) {
    bundles.push({ ...newAccount(demand), group, index, demand, node: null, allocations: 0 });
  }
  return group;
}

/** With null, it takes the bundle off its node. */
export function placeBundle(tables: GroupTables, bundle: Bundle, node: Node | null): void {
  moveBundle(tables, tables.groups.editPart(bundle.group as Group, bundle), node);
}

/** Enters (1) or withdraws (-1) its handle. A detached group keeps its standing job. */
export function accountGroup(tables: GroupTables, group: Group, sign: 1 | -1): void {
  accountHandle(tables, group, sign);
  const job = group.detached && tables.jobs.get(group.handle.job);
  if (!job) return;
  job.claims += sign;
  tables.dirtyJobs.add(job);
}

/** Enters a new or a loaded group in the indexes. Its bundles must have their nodes. */
export function indexGroup(tables: GroupTables, group: Group): void {
  accountGroup(tables, group, 1);
  const job = tables.jobs.get(group.handle.job);
  if (job && group.due !== null) job.barrier = group.handle;
  if (group.isRemoved) return void tables.removedGroups.add(group);
  if (group.due !== null) tables.gangs.add(group);
  if (group.name) tables.groupsByName.set(group.name, group);
  if (!isPlaced(group)) tables.pendingGroups.add(group);
  tables.hasNewRoom = true;
}
