// Where is my run, and what has failed?
import { Group, Paper, Pill, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router";
import { RUN_STATES, timeOf, type RunRow } from "../../../src/protocol/runs";
import { pathOf } from "../api/client";
import type { Query } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { duration, moment, visible } from "../format";
import { Causes, type Grouped } from "../parts/causes";
import { CAUSE, STATE } from "../parts/columns";
import { Choice, TextFilter, useParam } from "../parts/filters";
import { Faint } from "../parts/layout";
import { Ref } from "../parts/links";
import { List } from "../parts/list";
import { RetryAll } from "../parts/retry";
import { Empty, Loaded } from "../parts/states";
import type { Column } from "../parts/table";

const TYPED = ["key", "task", "deployment", "error"];
/** Links from other pages set these. */
const LINKED = ["cause", "job", "queue", "until", "partition"];

const TIMES: [string, string][] = [
  ["", "Any time"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
];

const COLUMNS: Column<RunRow>[] = [
  { title: "Key", cell: ({ id, key }) => <Ref to="runs" id={id} name={key ?? undefined} /> },
  { title: "Task", cell: ({ task }) => task },
  STATE,
  { title: "Where", cell: ({ deployment, queue }) => deployment ?? queue },
  { title: "Time", cell: (row) => moment(timeOf(row)) },
  { title: "Took", kind: "figure", cell: ({ started, ended }) => started && ended && duration(ended - started) },
  { title: "Attempts", kind: "figure", cell: ({ attempts }) => attempts },
  CAUSE,
];

function useFilter(): Query {
  const [params] = useSearchParams();
  return Object.fromEntries([...TYPED, ...LINKED, "since"].map((name) => [name, params.get(name)]));
}

function LinkedFilter({ name }: { name: string }): ReactNode {
  const [value, set] = useParam(name);
  const remove = { "aria-label": `Remove the ${name}`, "aria-hidden": false, tabIndex: 0 };
  return (
    value && (
      <Pill withRemoveButton onRemove={() => set("")} removeButtonProps={remove} maw={300}>
        {visible(`${name}: ${value}`)}
      </Pill>
    )
  );
}

function MoreFilters(): ReactNode {
  return (
    <>
      <Choice name="since" options={TIMES} />
      {LINKED.map((name) => (
        <LinkedFilter key={name} name={name} />
      ))}
    </>
  );
}

export function Runs(): ReactNode {
  const [filter, [state]] = [useFilter(), useParam("state")];
  const mayRetry = state === "failed" || state === "cancelled";
  return (
    <List
      of={{ route: ["runs"], filters: TYPED, states: RUN_STATES }}
      query={filter}
      controls={
        <>
          <MoreFilters />
          {mayRetry && <RetryAll filter={{ ...filter, state }} subject={`${state} runs that match`} isLarge />}
        </>
      }
      columns={COLUMNS}
      keyOf={(row) => `${row.id} ${timeOf(row)}`}
      empty={["No runs", "Messages, submitted calls, ticks of schedules and failed tasks appear here."]}
    />
  );
}

export function Failures(): ReactNode {
  const filter = useFilter();
  const found = useApi<Grouped>(pathOf(["failures"], filter), { every: PACE.slow });
  return (
    <Paper withBorder p="md">
      <Stack gap="sm">
        <Group gap="xs" role="search">
          {TYPED.map((name) => (
            <TextFilter key={name} name={name} />
          ))}
          <MoreFilters />
        </Group>
        <Loaded from={found}>
          {({ groups, isComplete }) => (
            <>
              {!isComplete && <Faint>Only the latest failures are counted. Narrow the search for the others.</Faint>}
              {groups.length > 0 ? <Causes groups={groups} filter={filter} /> : <Empty title="No failures" />}
            </>
          )}
        </Loaded>
      </Stack>
    </Paper>
  );
}
