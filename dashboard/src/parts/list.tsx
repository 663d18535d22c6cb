import { Button, Group, Paper, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { useLocation, useSearchParams } from "react-router";
import type { Topic } from "../../../src/protocol/events";
import type { ListName } from "../../../src/protocol/lists";
import type { Page } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import type { Query } from "../api/client";
import { useApi } from "../api/use-api";
import { counted } from "../format";
import { Choice, TextFilter } from "./filters";
import { Faint } from "./layout";
import { Empty, Loaded } from "./states";
import { DataTable } from "./table";
import type { TableProps } from "./table";

const PAGE = 50;
const TEXT_FILTERS = ["name", "job", "node", "queue"] as const;

/** A route that gives pages. */
export interface Source {
  route: string[];
  filters: readonly string[];
  states?: readonly string[] | undefined;
}

interface ListProps<Row> extends TableProps<Row> {
  of: ListName | Source;
  query?: Query;
  controls?: ReactNode;
  empty: [title: string, hint: string];
}

export function historyOf(topic: Topic, ...filters: string[]): Source {
  return { route: ["history", topic], filters: ["search", ...filters] };
}

function sourceOf(list: ListName): Source {
  const { filters, states } = LISTS[list];
  return { route: [list], filters: TEXT_FILTERS.filter((name) => filters.includes(name)), states };
}

/** Cursors lead only forward, so the way back is kept in the browser's history. */
function Pager({ shown, next }: { shown: number; next: string | null }): ReactNode {
  const [params, setParams] = useSearchParams();
  const trail = (useLocation().state ?? []) as string[];
  const after = params.get("after") ?? "";
  const go = (to: string, state: string[]): void => {
    const rest = [...params].filter(([name]) => name !== "after");
    setParams(to ? [...rest, ["after", to]] : rest, { state });
  };
  if (!after && !next) return null;
  return (
    <Group justify="flex-end" gap="xs">
      <Faint>{counted(shown, "row")}</Faint>
      <Button variant="default" size="xs" disabled={!after} onClick={() => go(trail.at(-1) ?? "", trail.slice(0, -1))}>
        {after && trail.length === 0 ? "First" : "Previous"}
      </Button>
      <Button variant="default" size="xs" disabled={!next} onClick={() => go(next ?? "", [...trail, after])}>
        {shown === 0 && next ? "Search on" : "Next"}
      </Button>
    </Group>
  );
}

export function List<Row>(props: ListProps<Row>): ReactNode {
  const { of, query, controls, empty, columns, keyOf } = props;
  const { route, filters, states } = typeof of === "string" ? sourceOf(of) : of;
  const cursor = route[0] === "history" ? "before" : "after";
  const [params] = useSearchParams();
  const given = Object.fromEntries([...filters, ...(states ? ["state"] : [])].map((name) => [name, params.get(name)]));
  const page = useApi<Page<Row>>(pathOf(route, { ...query, ...given, limit: PAGE, [cursor]: params.get("after") }));
  const whyEmpty = (next: string | null): [string, string] => {
    if (next) return ["Nothing matches so far", "A search looks at a part of a long list at a time."];
    if (params.has("after")) return ["No more rows", "This is the end of the list."];
    return Object.values(given).some(Boolean) ? ["Nothing matches", "Change or clear the filters."] : empty;
  };
  return (
    <Paper withBorder p="md">
      <Stack gap="sm">
        {(filters.length > 0 || controls) && (
          <Group gap="xs" role="search">
            {filters.map((name) => (
              <TextFilter key={name} name={name} />
            ))}
            {states && (
              <Choice name="state" options={[["", "Any state"], ...states.map((s): [string, string] => [s, s])]} />
            )}
            {controls}
          </Group>
        )}
        <Loaded from={page}>
          {({ rows, next }) =>
            rows.length > 0 ? (
              <DataTable rows={rows} columns={columns} keyOf={keyOf} />
            ) : (
              <Empty title={whyEmpty(next)[0]}>{whyEmpty(next)[1]}</Empty>
            )
          }
        </Loaded>
        <Pager shown={page.data?.rows.length ?? 0} next={page.data?.next ?? null} />
      </Stack>
    </Paper>
  );
}
