// The pages, as the menu lists them.
import {
  IconBox,
  IconBriefcase,
  IconChecklist,
  IconGauge,
  IconListSearch,
  IconMailX,
  IconMasksTheater,
  IconRocket,
  IconServer2,
  IconSitemap,
  IconTarget,
  IconTimeline,
} from "@tabler/icons-react";
import type { Icon } from "@tabler/icons-react";
import type { ComponentType } from "react";
import type { Me } from "../api/me";
import { Actors, DeadActors, Groups } from "../pages/actors";
import { DeadLetters } from "../pages/dead-letters";
import { Deployments, Schedules } from "../pages/deployments";
import { EndedJobs, Jobs } from "../pages/jobs";
import { Executors, GoneNodes, Nodes } from "../pages/nodes";
import { Objects } from "../pages/objects";
import { Overview } from "../pages/overview";
import { Sweeps, Targets } from "../pages/targets";
import { Attempts, Tasks } from "../pages/tasks";
import { Tenants } from "../pages/tenants";
import { ClusterTimeline } from "../pages/timeline";
import { Failures, Runs } from "../pages/runs";

type Tab = [path: string, Page: ComponentType, label?: string];

export interface Section {
  title: string;
  icon: Icon;
  tabs: [Tab, ...Tab[]];
  isFor?(me: Me): boolean;
}

export const SECTIONS: Section[] = [
  { title: "Overview", icon: IconGauge, tabs: [["/", Overview]] },
  {
    title: "Runs",
    icon: IconListSearch,
    tabs: [
      ["/runs", Runs, "All"],
      ["/failures", Failures, "Failures by cause"],
    ],
  },
  {
    title: "Jobs",
    icon: IconBriefcase,
    tabs: [
      ["/jobs", Jobs, "Running"],
      ["/ended-jobs", EndedJobs, "Ended"],
    ],
  },
  {
    title: "Tasks",
    icon: IconChecklist,
    tabs: [
      ["/tasks", Tasks, "Unfinished"],
      ["/attempts", Attempts, "Ended"],
    ],
  },
  { title: "Timeline", icon: IconTimeline, tabs: [["/timeline", ClusterTimeline]] },
  {
    title: "Nodes",
    icon: IconServer2,
    tabs: [
      ["/nodes", Nodes],
      ["/executors", Executors, "Executors"],
      ["/gone-nodes", GoneNodes, "Gone"],
    ],
  },
  { title: "Objects", icon: IconBox, tabs: [["/objects", Objects]] },
  {
    title: "Actors",
    icon: IconMasksTheater,
    tabs: [
      ["/actors", Actors],
      ["/dead-actors", DeadActors, "Dead"],
      ["/groups", Groups, "Placement groups"],
    ],
  },
  { title: "Tenants", icon: IconSitemap, tabs: [["/tenants", Tenants]] },
  {
    title: "Targets",
    icon: IconTarget,
    tabs: [
      ["/targets", Targets],
      ["/sweeps", Sweeps, "Sweeps"],
    ],
  },
  {
    title: "Deployments",
    icon: IconRocket,
    tabs: [
      ["/deployments", Deployments],
      ["/schedules", Schedules, "Schedules"],
    ],
  },
  {
    title: "Dead letters",
    icon: IconMailX,
    tabs: [["/dead-letters", DeadLetters]],
    isFor: ({ role, isEmbedded }) => role === "admin" && !isEmbedded,
  },
];
