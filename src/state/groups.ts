// Placement groups. A bundle is charged to its node, and what runs in it is charged to the bundle.
import type { ObjectId } from "../protocol/ids.js";
import type { Strategy } from "../protocol/requests.js";
import type { Amounts } from "../protocol/resources.js";
import type { Account, Node, ObjectRecord, Task } from "./records.js";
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

export interface Group {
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
  readonly bundles: readonly Bundle[];
  /** It keeps its bundles until all that ran in them has stopped. */
  isRemoved: boolean;
  // derived
  readonly tasks: Set<Task>;
  /** Whether the nodes could take it if they were empty; null if that is not known since they changed. */
  isFeasible: boolean | null;
}

type StoredGroup = Pick<Group, "handle" | "name" | "detached" | "strategy" | "serial" | "isRemoved">;

export function newGroup(stored: StoredGroup, demands: readonly Amounts[]): Group {
  const bundles: Bundle[] = [];
  const group: Group = { kind: "group", id: stored.handle.id, ...stored, bundles, tasks: new Set(), isFeasible: null };
  for (const [index, demand] of demands.entries()) {
    bundles.push({ ...newAccount(demand), group, index, demand, node: null, allocations: 0 });
  }
  return group;
}

export function isPlaced({ bundles }: Group): boolean {
  return bundles.every(({ node }) => node !== null);
}

/** Enters a new or a loaded group in the indexes. Its bundles must have their nodes. */
export function indexGroup(tables: Tables, group: Group): void {
  accountTether(tables, group, 1);
  if (group.isRemoved) return void tables.removedGroups.add(group);
  if (group.name) tables.named.set(group.name, group);
  if (!isPlaced(group)) tables.pendingGroups.add(group);
  tables.hasNewRoom = true;
}
