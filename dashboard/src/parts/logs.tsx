import { Text } from "@mantine/core";
import { useLayoutEffect, useRef } from "react";
import type { ReactNode } from "react";
import type { Recorded } from "../../../src/http/history";
import type { Page } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { clock, visible } from "../format";
import { Faint, Panel } from "./layout";
import { Ref } from "./links";
import { Loaded } from "./states";

const SHOWN = 200;

/** It follows the end, until the reader scrolls up. */
function Lines({ rows, hasNames }: { rows: Recorded<"logs">[]; hasNames: boolean }): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  useLayoutEffect(() => {
    if (isFollowing.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [rows]);
  return (
    <div
      ref={box}
      className="output"
      role="log"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
        isFollowing.current = scrollTop + clientHeight >= scrollHeight - 4;
      }}
    >
      {rows.toReversed().map(({ cursor, at, type, task, name, text }) => (
        <div key={cursor}>
          <Faint>{clock(at)}</Faint> {hasNames && <Ref to="tasks" id={task} name={name} />}{" "}
          <Text span inherit c={type === "stderr" ? "var(--mantine-color-error)" : undefined}>
            {visible(text.replace(/\n$/, ""))}
          </Text>
        </div>
      ))}
    </div>
  );
}

export function Logs({ of, isOver }: { of: { job: string } | { id: string }; isOver: boolean }): ReactNode {
  const path = pathOf(["history", "logs"], { ...of, limit: SHOWN });
  const logs = useApi<Page<Recorded<"logs">>>(path, { every: PACE.usual, stamp: isOver ? "over" : undefined });
  return (
    <Panel title="Logs" aside={logs.data?.next && <Faint>The last {SHOWN} writes</Faint>}>
      <Loaded from={logs}>
        {({ rows }) =>
          rows.length > 0 ? (
            <Lines rows={rows} hasNames={"job" in of} />
          ) : (
            <Faint>Nothing was printed, or the history no longer has it.</Faint>
          )
        }
      </Loaded>
    </Panel>
  );
}
