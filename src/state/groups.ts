// Placement groups. A bundle is charged to its node, and what runs in it is charged to the bundle.
import type { Millis, ObjectId } from "../protocol/ids.js";
import type { Strategy } from "../protocol/requests.js";
import { addAmounts } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import type { Account, Node, ObjectRecord, Task } from "./records.js";
import { FIRST_PATIENCE } from "./reservations.js";
import type { Reserver } from "./reservations.js";
import { newAccount } from "./rows.js";
import type { Tables } from "./tables.js";
import { accountTether } from "./tethers.js";

export interface Bundle extends Account {
  readonly group: Group;
  readonly index: number;
  readonly demand: Amounts;
  node: Node | null;
  // derived
  allocations: number;
}

export interface Group extends Reserver {
  readonly kind: "group";
  readonly id: ObjectId;
  /** Pending until the group is placed for the first time. */
  readonly handle: ObjectRecord;
  /** As `nameId` makes it. */
  readonly name: string | null;
  readonly detached: boolean;
  readonly strategy: Strategy;
  /** Its place in the order of asking. */
  readonly serial: number;
  /** A gang's go one by one, as tasks replace them. */
  bundles: readonly Bundle[];
  /** For a gang, when its placeholders time out. */
  readonly due: Millis | null;
  /** It keeps its bundles until all that ran in them has stopped. */
  isRemoved: boolean;
  // derived
  readonly tasks: Set<Task>;
  /** Whether the nodes could take it if they were empty; null if that is not known since they changed. */
  isFeasible: boolean | null;
}

type StoredGroup = Pick<Group, "handle" | "name" | "detached" | "strategy" | "serial" | "isRemoved" | "due">;

export function newGroup(stored: StoredGroup, demands: readonly Amounts[]): Group {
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

export function isPlaced({ bundles }: Group): boolean {
  return bundles.every(({ node }) => node !== null);
}

export function totalOf(bundles: readonly Pick<Bundle, "demand">[]): Amounts {
  return [...bundles.reduce((sums, { demand }) => addAmounts(sums, demand), new Map<string, number>())];
}

/** Enters a new or a loaded group in the indexes. Its bundles must have their nodes. */
export function indexGroup(tables: Tables, group: Group): void {
  accountTether(tables, group, 1);
  const job = tables.jobs.get(group.handle.job);
  if (job && group.due !== null) job.gang = group;
  if (group.isRemoved) return void tables.removedGroups.add(group);
  if (group.due !== null) tables.gangs.add(group);
  if (group.name) tables.named.set(group.name, group);
  if (!isPlaced(group)) tables.pendingGroups.add(group);
  tables.hasNewRoom = true;
}
