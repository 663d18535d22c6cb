// The pages, as the menu lists them.
import {
  IconBox,
  IconBriefcase,
  IconChecklist,
  IconGauge,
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
import { Actors, Groups } from "../pages/actors";
import { DeadLetters } from "../pages/dead-letters";
import { Deployments, Schedules } from "../pages/deployments";
import { EndedJobs, Jobs } from "../pages/jobs";
import { Executors, Nodes } from "../pages/nodes";
import { Objects } from "../pages/objects";
import { Overview } from "../pages/overview";
import { Sweeps, Targets } from "../pages/targets";
import { Attempts, Tasks } from "../pages/tasks";
import { Tenants } from "../pages/tenants";
import { ClusterTimeline } from "../pages/timeline";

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
    ],
  },
  { title: "Objects", icon: IconBox, tabs: [["/objects", Objects]] },
  {
    title: "Actors",
    icon: IconMasksTheater,
    tabs: [
      ["/actors", Actors],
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
