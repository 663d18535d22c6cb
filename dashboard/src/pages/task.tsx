// A task has the id of its first result, so one page explains both.
import { List, Paper, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { useMatch, useParams } from "react-router";
import type { Explanation } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { amounts, count, moment, pairs, size, visible } from "../format";
import { State, Tags } from "../parts/badges";
import { CancelTask } from "../parts/cancel";
import { ATTEMPT } from "../parts/columns";
import { Facts, Heading, Panel } from "../parts/layout";
import { NodeLinks, Ref } from "../parts/links";
import { Logs } from "../parts/logs";
import { Loaded } from "../parts/states";
import { DataTable } from "../parts/table";
import { progressText } from "./tasks";
import type { RunView } from "../../../src/protocol/runs";
import { Failure, Value } from "../parts/values";
import { Steps, Why } from "../parts/why";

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
  const record = useApi<RunView>(pathOf(["runs", id]), { stamp: `${task?.state}` }).data;
  const last = attempts.at(-1);
  const name = task?.name ?? last?.name ?? object?.name ?? `Object ${id}`;
  const error = object?.error ?? record?.error ?? (last?.cause ? { message: last.cause } : undefined);
  const isTask = Boolean(task ?? last ?? object?.creator);
  const isObjectFirst = useMatch("/objects/:id") !== null;
  const result = object && <Result object={object} />;
  return (
    <>
      <Heading title={name} aside={task && <CancelTask task={task} isLarge />}>
        <State of={task?.state ?? last?.type ?? object?.state ?? "ended"} />
      </Heading>
      <Paper withBorder p="md">
        <Facts
          of={{
            Id: <span className="id">{id}</span>,
            Job: <Ref to="jobs" id={job} />,
            Run: record && <Ref to="runs" id={id} name={record.key ?? "its record"} />,
            "Next attempt": task?.retryAt && moment(task.retryAt),
            Node: (task ?? last)?.node && <NodeLinks names={[(task ?? last)?.node]} />,
            "Called by": task?.parent && <Ref to="tasks" id={task.parent} />,
            Needs: task && <Tags of={[...amounts(task.needs), ...pairs(task.labels)]} />,
            "Retries allowed": task && count(task.retries),
            Progress: task && progressText(task),
          }}
        />
      </Paper>
      {isObjectFirst && result}
      {error && <Failure title={task ? "Last error" : "Error"} error={error} />}
      <Why of={of} />
      <Value title="Input" text={of.input ?? record?.input} />
      <Value title="Result" text={of.result ?? record?.result} />
      <Steps of={of} />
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
