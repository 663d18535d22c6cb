import type { StoredForm } from "../../handlers/feature.js";
import type { Millis, NodeId } from "../../protocol/ids.js";
import type { Strategy } from "../../protocol/requests.js";
import type { Amounts } from "../../protocol/resources.js";
import { moveBundle } from "../../state/ledger.js";
import { inMemory, need } from "../../state/table.js";
import { indexGroup, newGroup, type Group, type GroupTables } from "./state.js";

type StoredGroup = [
  name: string | null,
  detached: boolean,
  strategy: Strategy,
  serial: number,
  isRemoved: boolean,
  bundles: [demand: Amounts, node: NodeId | null][],
  due?: Millis | null,
];

export const storedGroup: StoredForm<GroupTables, Group, StoredGroup> = {
  store: (row) => [
    row.name,
    row.detached,
    row.strategy,
    row.serial,
    row.isRemoved,
    row.bundles.map(({ demand, node }) => [demand, node?.id ?? null]),
    row.due,
  ],
  load(tables, id, [name, detached, strategy, serial, isRemoved, bundles, due = null]) {
    const stored = { handle: need(tables.objects, id, "object"), name, detached, strategy, serial, isRemoved, due };
    const demands = bundles.map(([demand]) => demand);
    const group = tables.groups.restore(newGroup(stored, demands));
    for (const bundle of group.bundles) {
      const node = bundles[bundle.index]?.[1];
      if (node) moveBundle(tables, inMemory(bundle), need(tables.nodes, node, "node"));
    }
    tables.nextSerial = Math.max(tables.nextSerial, serial + 1);
    indexGroup(tables, group);
  },
  ownsHandles: true,
};
