import { Switch } from "@mantine/core";
import { useState } from "react";
import type { ReactNode } from "react";
import type { Span } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { Choice, TextFilter, useParam } from "./filters";
import { Gantt } from "./gantt";
import { Faint, Panel } from "./layout";
import { Empty, Loaded } from "./states";
import { count } from "../format";

interface TimelineProps {
  title: string;
  of: { job: string } | { partition: string };
  /** Changes when tasks end. Until then, the history is not read again. */
  stamp: string;
  controls: ReactNode;
}

export function Timeline({ title, of, stamp, controls }: TimelineProps): ReactNode {
  const [[last], [name], [node]] = [useParam("last"), useParam("task"), useParam("node")];
  const limit = Number(last) || 500;
  const [held, hold] = useState<string>();
  const path = pathOf(["timeline"], { ...of, search: name, node, limit: limit + 1 });
  const spans = useApi<Span[]>(path, { every: PACE.slow, stamp: held ?? stamp });
  const aside = (
    <>
      <Switch
        label="Live"
        mr="xs"
        checked={held === undefined}
        onChange={() => hold(held === undefined ? stamp : undefined)}
      />
      <TextFilter name="task" />
      <TextFilter name="node" />
      <Choice
        name="last"
        options={[
          ["100", "Last 100"],
          ["", "Last 500"],
          ["5000", "Last 5,000"],
        ]}
      />
      {controls}
    </>
  );
  return (
    <Panel title={title} aside={aside}>
      <Loaded from={spans}>
        {(all) =>
          all.length > 0 ? (
            <>
              {all.length > limit && (
                <Faint>
                  There are more attempts than the last {count(limit)}. Narrow them by task or node, or show more.
                </Faint>
              )}
              <Gantt spans={all.slice(-limit)} />
            </>
          ) : (
            <Empty title="No attempts">An attempt appears here when it has ended.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
