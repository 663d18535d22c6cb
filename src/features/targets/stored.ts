import type { StoredForm } from "../../handlers/feature.js";
import type { Millis } from "../../protocol/ids.js";
import type { TargetSettings } from "../../protocol/targets.js";
import { expireStarts } from "./charges.js";
import { setAlarm } from "./pausing.js";
import type { Pace, Pause, TargetEntry, TargetTables } from "./state.js";
import { accountEntry } from "./tree.js";

export const storedTarget: StoredForm<
  TargetTables,
  TargetEntry,
  [lists: TargetEntry["lists"], own: TargetSettings, isOwn: boolean]
> = {
  store: (row) => [row.lists, row.own, row.isOwn],
  load: (tables, id, [lists, own, isOwn]) => accountEntry(tables, tables.targets.restore({ id, lists, own, isOwn }), 1),
};

export const storedPace: StoredForm<TargetTables, Pace, [starts: Pace["starts"]]> = {
  store: (row) => [row.starts],
  load(tables, id, [starts]) {
    for (const [until] of tables.paces.restore({ id, starts }).starts) expireStarts(tables, id, until);
  },
};

export const storedPause: StoredForm<TargetTables, Pause, [until: Millis]> = {
  store: ({ until }) => [until],
  load: (tables, id, [until]) => setAlarm(tables, tables.pauses.restore({ id, until })),
};
