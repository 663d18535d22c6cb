// Keeps fast tasks from piling up large results before slow readers.
import type { Feature } from "../../handlers/feature.js";
import { average, flowFrom, followReader, isAhead } from "./flows.js";
import { BackpressureState, type BackpressureTables } from "./state.js";

export const backpressure: Feature<BackpressureState, BackpressureTables> = {
  name: "backpressure",
  needs: [],
  state: () => new BackpressureState(),
  tables: {},
  hooks: {
    isAhead,
    taskMoved(tables, task, from) {
      followReader(tables, task);
      if (from.kind === "assigned") flowFrom(tables, task)?.uploading.delete(task);
    },
    reported(tables, { task }, { type }) {
      if (type === "computed" && task.state.kind === "assigned") flowFrom(tables, task)?.uploading.add(task);
    },
    taskOutcome(tables, task, outcome) {
      const flow = outcome.type === "finished" && flowFrom(tables, task);
      if (flow) flow.makeTime = average(flow.makeTime, outcome.millis);
      return false;
    },
  },
};
