import { Box, Button, Group, Progress, Stack } from "@mantine/core";
import { useState } from "react";
import type { ReactNode } from "react";
import type { QueueStatus, Status } from "../../../src/protocol/status";
import { pathOf } from "../api/client";
import { totalsOf } from "../api/totals";
import { useStatus } from "../api/use-api";
import { amount, count, counted, duration, visible } from "../format";
import { State } from "../parts/badges";
import { TextFilter, useParam } from "../parts/filters";
import { Faint, Panel } from "../parts/layout";
import { To } from "../parts/links";
import { Empty, Loaded } from "../parts/states";
import { DataTable } from "../parts/table";
import type { Column } from "../parts/table";

const SHOWN = 100;

type Totals = ReturnType<typeof totalsOf>;

/** The bar's whole length is the queue's maximum, or else all that the partition has. */
function Share({ name, queue, totals }: { name: string; queue: QueueStatus; totals: Totals }): ReactNode {
  const of = (amounts: Record<string, number>): number | undefined =>
    Object.hasOwn(amounts, name) ? amounts[name] : undefined;
  const [used, guaranteed, max] = [of(queue.used) ?? 0, of(queue.guaranteed), of(queue.max)];
  const whole = Math.max(max ?? totals.get(name)?.total ?? 0, used, guaranteed ?? 0) || 1;
  const within = Math.min(used, guaranteed ?? 0);
  const words = Object.entries({ used, guaranteed, max }).flatMap(([what, value]) =>
    value === undefined ? [] : `${amount(name, value)} ${what}`,
  );
  return (
    <div>
      <Faint>{`${name}: ${words.join(" · ")}`}</Faint>
      <Box pos="relative" aria-hidden>
        <Progress.Root size={8}>
          <Progress.Section value={(100 * within) / whole} color="teal" />
          <Progress.Section value={(100 * (used - within)) / whole} color="indigo" />
        </Progress.Root>
        {guaranteed !== undefined && (
          <Box
            pos="absolute"
            top={-3}
            left={`calc(${(100 * guaranteed) / whole}% - 2px)`}
            w={2}
            h={14}
            bg="var(--mantine-color-text)"
          />
        )}
      </Box>
    </div>
  );
}

function Waiting({ path, tasks, since, behind }: NonNullable<QueueStatus["waiting"]> & { path: string }): ReactNode {
  return (
    <span>
      <State of="ready" /> <To path={pathOf(["tasks"], { queue: path, state: "ready" })}>{counted(tasks, "task")}</To>
      {` waiting for ${duration(Math.max(0, useStatus().at - since))}${behind.length > 0 ? `, behind ${behind.join(", ")}` : ""}`}
    </span>
  );
}

function columnsOf(totals: Totals): Column<QueueStatus>[] {
  const name = ({ path, state }: QueueStatus): ReactNode => {
    const levels = path.split(".");
    return (
      <Group gap="xs" pl={22 * Math.max(0, levels.length - 1)} title={path} wrap="nowrap">
        {levels.length > 1 && <Faint>└</Faint>}
        <b>{visible(levels.at(-1) ?? "")}</b>
        {state !== "configured" && <State of={state} />}
      </Group>
    );
  };
  const use = (queue: QueueStatus): ReactNode => {
    const names = Object.keys({ ...queue.guaranteed, ...queue.max, ...queue.used }).sort();
    const { waiting } = queue;
    if (names.length === 0 && !waiting) return <Faint>Idle, with no guarantee or maximum</Faint>;
    return (
      <Stack gap={4} pb={4}>
        {names.map((each) => (
          <Share key={each} name={each} queue={queue} totals={totals} />
        ))}
        {waiting && <Waiting {...waiting} path={queue.path} />}
      </Stack>
    );
  };
  return [
    { title: "Queue", cell: name },
    { title: "Use", width: "60%", cell: use },
    {
      title: "Jobs",
      kind: "figure",
      cell: ({ path, jobs }) => <To path={pathOf(["jobs"], { queue: path })}>{count(jobs)}</To>,
    },
    { title: "Past", kind: "action", cell: ({ path }) => <To path={pathOf([], { queue: path })}>load</To> },
  ];
}

/** By path alone, `a-b` would come between `a` and its children. */
function inTreeOrder(queues: QueueStatus[]): QueueStatus[] {
  const key = ({ path }: QueueStatus): string => path.replaceAll(".", "\0");
  return queues.toSorted((a, b) => (key(a) < key(b) ? -1 : 1));
}

function Tree({ partition, status }: { partition: string; status: Status }): ReactNode {
  const [name] = useParam("name");
  const [shown, setShown] = useState(SHOWN);
  const own = status.queues.filter((queue) => queue.partition === partition);
  const wanted = new Set(
    own
      .filter(({ path }) => path.toLowerCase().includes(name.toLowerCase()))
      .flatMap(({ path }) => path.split(".").map((_, depth, levels) => levels.slice(0, depth + 1).join("."))),
  );
  const rows = inTreeOrder(own.filter(({ path }) => wanted.has(path)));
  const totals = totalsOf(status.nodes.filter((node) => node.partition === partition));
  return (
    <Panel
      title={`Partition ${partition}`}
      aside={<Faint>The mark is the guarantee. Use up to it is green, and beyond it blue.</Faint>}
    >
      {own.length === 0 && (
        <Empty title="No tenant file">All jobs share fairly. Apply one with “heddle config apply FILE”.</Empty>
      )}
      {own.length > 0 && rows.length === 0 && <Empty title="Nothing matches">Change or clear the filter.</Empty>}
      {rows.length > 0 && (
        <DataTable rows={rows.slice(0, shown)} columns={columnsOf(totals)} keyOf={({ path }) => path} />
      )}
      {rows.length > shown && (
        <Button variant="default" size="xs" onClick={() => setShown(shown + SHOWN)}>
          Show more of {count(rows.length)}
        </Button>
      )}
    </Panel>
  );
}

export function Tenants(): ReactNode {
  return (
    <>
      <TextFilter name="name" />
      <Loaded from={useStatus()}>
        {(status) =>
          status.partitions.map(({ name, holder }) => holder && <Tree key={name} partition={name} status={status} />)
        }
      </Loaded>
    </>
  );
}
