import type { ReactNode } from "react";
import type { CauseGroup } from "../../../src/protocol/runs";
import { pathOf } from "../api/client";
import type { Query } from "../api/client";
import { count, moment } from "../format";
import { To } from "./links";
import { RetryAll } from "./retry";
import { DataTable } from "./table";
import type { Column } from "./table";

export interface Grouped {
  groups: CauseGroup[];
  isComplete: boolean;
}

export function Causes({ groups, filter }: { groups: CauseGroup[]; filter: Query }): ReactNode {
  const filterOf = ({ task, cause }: CauseGroup): Query => ({ ...filter, task, cause, state: "failed" });
  const columns: Column<CauseGroup>[] = [
    { title: "Cause", width: "45%", cell: (group) => <To path={pathOf(["runs"], filterOf(group))}>{group.cause}</To> },
    { title: "Task", cell: ({ task }) => task },
    { title: "Runs", kind: "figure", cell: (group) => count(group.count) },
    { title: "First", cell: ({ first }) => moment(first) },
    { title: "Last", cell: ({ last, example }) => <To path={pathOf(["runs", example])}>{moment(last)}</To> },
    {
      title: "Actions",
      kind: "action",
      cell: (group) => <RetryAll filter={filterOf(group)} subject={`of ${group.task} that failed so`} />,
    },
  ];
  return <DataTable rows={groups} columns={columns} keyOf={({ task, cause }) => `${task} ${cause}`} />;
}
