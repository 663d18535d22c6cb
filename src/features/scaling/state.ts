import type { StoredForm } from "../../handlers/feature.js";
import type { Minimum } from "../../protocol/questions.js";
import { Table } from "../../state/table.js";
import type { GroupTables } from "../groups/state.js";

export class ScalingState {
  readonly minimums = new Table<string, Minimum>();
}

export type ScalingTables = GroupTables & ScalingState;

export const storedMinimum: StoredForm<ScalingTables, Minimum, [bundles: Minimum["bundles"]]> = {
  store: (row) => [row.bundles],
  load: (tables, id, [bundles]) => void tables.minimums.restore({ id, bundles }),
};
