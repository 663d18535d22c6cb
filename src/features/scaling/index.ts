// What autoscalers are told: the work that lacks room, and the room that users have asked for.
import type { Feature } from "../../handlers/feature.js";
import { demandOf } from "./demand.js";
import { ScalingState, storedMinimum, type ScalingTables } from "./state.js";

export const scaling: Feature<ScalingState, ScalingTables> = {
  name: "scaling",
  needs: ["groups"],
  state: () => new ScalingState(),
  tables: { minimums: storedMinimum },
  questions: {
    demand: demandOf,
    minimum(tables, { user, bundles }) {
      if (bundles.length > 0) tables.minimums.add({ id: user, bundles });
      else tables.minimums.deleteAt(user);
      return true;
    },
  },
};
