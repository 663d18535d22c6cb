// A task has the id of its first result, so one page explains both.
import { Alert, Box, Breadcrumbs, List, Paper, Stack, Text } from "@mantine/core";
import { IconBulb } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { useMatch, useParams } from "react-router";
import type { Explanation } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { amounts, count, pairs, size, visible } from "../format";
import { State, Tags } from "../parts/badges";
import { Cancel } from "../parts/cancel";
import { ATTEMPT } from "../parts/columns";
import { Facts, Faint, Heading, Panel } from "../parts/layout";
import { NodeLinks, Ref } from "../parts/links";
import { Logs } from "../parts/logs";
import { Loaded } from "../parts/states";
import { DataTable } from "../parts/table";
import { progressText } from "./tasks";

function Why({ of: { through, reason, placement } }: { of: Explanation }): ReactNode {
  if (!reason && !placement) return null;
  const root = through.at(-1);
  return (
    <Panel title="Explanation">
      <Stack gap="xs" className="words">
        {through.length > 0 && (
          <Breadcrumbs separator="→" fz="sm">
            <span>It waits for</span>
            {through.map(({ id, name }) => (
              <Ref key={id} to="tasks" id={id} name={name} />
            ))}
          </Breadcrumbs>
        )}
        {reason && <Text>{visible(root ? `Task "${root.name}": ${reason.text}` : reason.text)}</Text>}
        {reason?.remedy && (
          <Alert role="note" icon={<IconBulb />} p="sm">
            {visible(reason.remedy)}
          </Alert>
        )}
        {placement && <Text size="sm">{visible(placement)}</Text>}
      </Stack>
    </Panel>
  );
}

function Result({ object }: { object: NonNullable<Explanation["object"]> }): ReactNode {
  const { state, creator, aliasOf, heldBy } = object;
  return (
    <Panel title="Object">
      <Facts
        of={{
          State: <State of={state} />,
          Size: state === "pending" ? null : size(object.size),
          Copies: <NodeLinks names={object.nodes} />,
          "Made by": creator ? <Ref to="tasks" id={creator} /> : "a driver",
          "Stands for": aliasOf && <Ref to="objects" id={aliasOf} />,
        }}
      />
      <Text size="xs" c="dimmed" mt="sm">
        Held by
      </Text>
      <List size="sm" className="words">
        {heldBy.map((holder, index) => (
          <List.Item key={index}>{visible(holder)}</List.Item>
        ))}
      </List>
    </Panel>
  );
}

function Details({ of }: { of: Explanation }): ReactNode {
  const { id, job, task, object, attempts } = of;
  const last = attempts.at(-1);
  const name = task?.name ?? last?.name ?? object?.name ?? `Object ${id}`;
  const error = object?.error?.message ?? last?.cause;
  const isTask = Boolean(task ?? last ?? object?.creator);
  const isObjectFirst = useMatch("/objects/:id") !== null;
  const result = object && <Result object={object} />;
  return (
    <>
      <Heading title={name} aside={task && <Cancel what="task" id={task.id} name={name} isLarge />}>
        <State of={task?.state ?? last?.type ?? object?.state ?? "ended"} />
      </Heading>
      <Paper withBorder p="md">
        <Facts
          of={{
            Id: <span className="id">{id}</span>,
            Job: <Ref to="jobs" id={job} />,
            Node: (task ?? last)?.node && <NodeLinks names={[(task ?? last)?.node]} />,
            "Called by": task?.parent && <Ref to="tasks" id={task.parent} />,
            Needs: task && <Tags of={[...amounts(task.needs), ...pairs(task.labels)]} />,
            "Retries allowed": task && count(task.retries),
            Progress: task && progressText(task),
          }}
        />
      </Paper>
      {isObjectFirst && result}
      {error && (
        <Panel title={task ? "Last error" : "Error"} aside={<Faint>{object?.error?.code}</Faint>}>
          <Text component="pre" className="output" ff="monospace" size="sm" c="var(--mantine-color-error)">
            {visible(error)}
          </Text>
          {object?.error?.stack && (
            <Box component="pre" className="output" mt="sm">
              {visible(object.error.stack)}
            </Box>
          )}
        </Panel>
      )}
      <Why of={of} />
      {attempts.length > 0 && (
        <Panel title="Attempts">
          <DataTable rows={attempts} columns={ATTEMPT} keyOf={({ attempt, type, at }) => `${attempt} ${type} ${at}`} />
        </Panel>
      )}
      {isTask && <Logs of={{ id: id.replace(/:\d+$/, "") }} isOver={!task} />}
      {!isObjectFirst && result}
    </>
  );
}

export function Task(): ReactNode {
  const { id = "" } = useParams();
  const every = ({ task, reason }: Explanation): number => (task || reason ? 2 * PACE.live : PACE.rare);
  const explanation = useApi<Explanation>(pathOf(["explain", id]), { every });
  return <Loaded from={explanation}>{(data) => <Details key={id} of={data} />}</Loaded>;
}
