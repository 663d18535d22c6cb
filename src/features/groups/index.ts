// Placement groups, whose bundles get their nodes all together, and the gangs that are built on them.
import type { Feature } from "../../handlers/feature.js";
import { openGang, replacePlaceholders, timeOutGangs } from "./gangs.js";
import { checkGroups } from "./invariants.js";
import { awaitedBundles, onNodeChanged } from "./placing.js";
import { groupRules, removeGroup, resumeGroups } from "./removing.js";
import { groupProblem, onFindGroup, onGroup } from "./requests.js";
import { GroupState, type GroupTables } from "./state.js";
import { storedGroup } from "./stored.js";
import { groupList } from "./views.js";

export const groups: Feature<GroupState, GroupTables> = {
  name: "groups",
  needs: [],
  state: () => new GroupState(),
  tables: { groups: storedGroup },
  requests: {
    group: onGroup,
    findGroup: onFindGroup,
    ungroup: (tables, _, { id }, out) => removeGroup(tables, tables.groups.get(id), out),
  },
  lists: { groups: groupList },
  handles: groupRules,
  hooks: {
    checkCall: groupProblem,
    jobMoved(tables, job, stage, out) {
      if (stage === "admitted" && job.profile.gang) openGang(tables, job, job.profile.gang);
      if (stage === "cancelled") for (const { id } of job.handles) removeGroup(tables, tables.groups.get(id), out);
    },
    nodeChanged: onNodeChanged,
    decide: (tables) => (tables.gangs.size > 0 ? replacePlaceholders(tables) : undefined),
    awaitedRoom: (tables) => (tables.pendingGroups.size > 0 ? awaitedBundles(tables) : undefined),
    tick: timeOutGangs,
  },
  resume: resumeGroups,
  check: checkGroups,
};
