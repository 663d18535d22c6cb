// Answers operators, each with no more than their grants allow. It puts the other features' views together.
import type { Feature } from "../../handlers/feature.js";
import { checkGrant, Forbidden } from "../../handlers/questions.js";
import type { JobId } from "../../protocol/ids.js";
import type { StatusQuery } from "../../protocol/messages.js";
import { onCancelQuestion } from "./cancel.js";
import { dumpOf } from "./dump.js";
import { onExplain } from "./explain.js";
import { executorList, jobList, nodeList, objectList, taskList } from "./lists.js";
import { dropBookmarks, pageOf } from "./pages.js";
import { InspectState, type InspectTables } from "./state.js";
import { jobView, statusOf, visibleStatus } from "./status.js";
import { onRerun } from "./rerun.js";

export const inspect: Feature<InspectState, InspectTables> = {
  name: "inspect",
  needs: [
    "actors",
    "batches",
    "cache",
    "deadlocks",
    "groups",
    "history",
    "lineage",
    "producers",
    "runs",
    "schedules",
    "serial",
    "streams",
    "submissions",
    "sweeps",
    "targets",
    "tenants",
    "workflows",
  ],
  state: () => new InspectState(),
  tables: {},
  inputs: {
    status: (tables, { address }: StatusQuery, out) =>
      out.post(address, { type: "status", status: statusOf(tables) }, true),
  },
  questions: {
    status: (tables, _, grants) => visibleStatus(tables, grants),
    list: pageOf,
    job(tables, { id }, grants) {
      const job = tables.jobs.get(id as JobId);
      if (!job) return null;
      checkGrant(grants, "see", job, id);
      return jobView(tables, job);
    },
    explain: onExplain,
    meters: ({ meters }) => meters,
    dump(tables, _, grants) {
      if (grants) throw new Forbidden("A dump shows every tenant's jobs: ask an administrator for it.");
      return dumpOf(tables);
    },
    cancel: onCancelQuestion,
    rerun: onRerun,
  },
  lists: { jobs: jobList, tasks: taskList, objects: objectList, nodes: nodeList, executors: executorList },
  hooks: { tick: dropBookmarks },
};
