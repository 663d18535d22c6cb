// Why does a run wait or fail, and what can be done now?
import { Box, Paper } from "@mantine/core";
import type { ReactNode } from "react";
import { useParams } from "react-router";
import { inTreeOrder, type RunView, type TaskRecord } from "../../../src/protocol/runs";
import type { Explanation } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { clock, duration, moment, visible } from "../format";
import { State } from "../parts/badges";
import { Cancel } from "../parts/cancel";
import { Facts, Faint, Heading, Panel } from "../parts/layout";
import { Ref, To } from "../parts/links";
import { RunLogs } from "../parts/logs";
import { Retry } from "../parts/retry";
import { Loaded } from "../parts/states";
import { DataTable } from "../parts/table";
import type { Column } from "../parts/table";
import { Failure, Value } from "../parts/values";
import { Steps, Why } from "../parts/why";

function Attempts({ attempts }: TaskRecord): ReactNode {
  return attempts.map(({ outcome, node, ended, millis, cause }, index) => (
    <div key={index}>
      {visible(`${outcome} on ${node} at ${clock(ended)}, after ${duration(millis)}`)}{" "}
      {cause && <Faint>{visible(cause)}</Faint>}
    </div>
  ));
}

const TREE: Column<[TaskRecord, number]>[] = [
  {
    title: "Task",
    cell: ([{ id, name }, depth]) => (
      <Box pl={16 * Math.min(depth, 8)}>
        <Ref to="tasks" id={id} name={name} />
      </Box>
    ),
  },
  { title: "State", cell: ([{ state }]) => <State of={state} /> },
  { title: "Attempts", width: "40%", cell: ([task]) => Attempts(task) },
  { title: "Input", cell: ([{ input }]) => input && <span className="id">{visible(input)}</span> },
  { title: "Result", cell: ([{ result }]) => result && <span className="id">{visible(result)}</span> },
];

/** What the leader knows beyond the record. A workflow's steps stay while it can be retried. */
function Live({ id, isOver }: { id: string; isOver: boolean }): ReactNode {
  const { data } = useApi<Explanation>(pathOf(["explain", id]), {
    every: 2 * PACE.live,
    stamp: isOver ? "over" : undefined,
  });
  return (
    data && (
      <>
        {!isOver && <Why of={data} />}
        <Steps of={data} />
      </>
    )
  );
}

function Details({ run }: { run: RunView }): ReactNode {
  const { id, key, task, state, deployment, created, started, ended, error, cause, obstacle } = run;
  const action = ended === null ? <Cancel what="run" id={id} name={key ?? id} isLarge /> : <Retry run={run} />;
  return (
    <>
      <Heading title={key ?? task} aside={action}>
        <State of={state} />
      </Heading>
      <Paper withBorder p="md">
        <Facts
          of={{
            Task: <To path={pathOf(["runs"], { task })}>{task}</To>,
            Deployment: deployment && <To path={pathOf(["runs"], { deployment })}>{deployment}</To>,
            Version: <span className="id">{run.version.slice(0, 12)}</span>,
            User: run.user,
            Queue: run.queue,
            Job: <Ref to="jobs" id={run.job} />,
            Created: moment(created),
            Waited: started && duration(started - created),
            Ended: ended && moment(ended),
            Took: started && ended && duration(ended - started),
            "Same key": key && <To path={pathOf(["runs"], { key })}>all runs</To>,
            "No retry": ended && obstacle,
          }}
        />
      </Paper>
      {error ? (
        <Failure title="Error" error={error} />
      ) : (
        cause && <Failure title="Last error" error={{ message: cause }} />
      )}
      {state !== "finished" && <Live id={id} isOver={ended !== null} />}
      <Value title="Input" text={run.input} />
      <Value title="Result" text={run.result} />
      <Panel title="Tasks" aside={run.hasMoreTasks && <Faint>The first ones, and those that have failed</Faint>}>
        <DataTable rows={inTreeOrder(run.tasks)} columns={TREE} keyOf={([each]) => each.id} />
      </Panel>
      <RunLogs run={run} />
    </>
  );
}

export function Run(): ReactNode {
  const { id = "" } = useParams();
  const run = useApi<RunView>(pathOf(["runs", id]), { every: ({ ended }) => (ended === null ? PACE.live : PACE.rare) });
  return <Loaded from={run}>{(data) => <Details key={id} run={data} />}</Loaded>;
}
