import { Button, Text } from "@mantine/core";
import { useLayoutEffect, useRef } from "react";
import type { ReactNode } from "react";
import type { Page, Recorded } from "../../../src/protocol/views";
import { allPages, pathOf, request } from "../api/client";
import { useApi } from "../api/use-api";
import { clock, visible } from "../format";
import { Faint, Panel } from "./layout";
import { Ref } from "./links";
import { Loaded } from "./states";
import type { LogLine, RunView } from "../../../src/protocol/runs";
import { Download } from "./download";
import { TextFilter, useParam } from "./filters";

const SHOWN = 200;

type Line = LogLine & { name?: string | undefined };

/** It follows the end, until the reader scrolls up. */
function Lines({ rows, hasNames }: { rows: Line[]; hasNames: boolean }): ReactNode {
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
      {rows.map(({ at, type, task, name, text }, index) => (
        <div key={index}>
          <Faint>{clock(at)}</Faint> {hasNames && <Ref to="tasks" id={task} name={name} />}{" "}
          <Text span inherit c={type === "stderr" ? "var(--mantine-color-error)" : undefined}>
            {visible(text.replace(/\n$/, ""))}
          </Text>
        </div>
      ))}
    </div>
  );
}

function asFile(lines: Line[]): string {
  return lines.map(({ at, task, text }) => `${new Date(at).toISOString()} ${task} ${text}\n`).join("");
}

/** Of a job or a task, from the history. */
export function Logs({ of, isOver }: { of: { job: string } | { id: string }; isOver: boolean }): ReactNode {
  const [[search], [before, setBefore]] = [useParam("search"), useParam("before")];
  const pathAt = (cursor: string | null, limit: number): string =>
    pathOf(["history", "logs"], { ...of, search, limit, before: cursor });
  const logs = useApi<Page<Recorded<"logs">>>(pathAt(before, SHOWN), { stamp: isOver || before ? "over" : undefined });
  const next = logs.data?.next;
  const readAll = async (): Promise<string> =>
    asFile((await allPages((cursor) => request<Page<Recorded<"logs">>>(pathAt(cursor, 1000)))).reverse());
  const aside = (
    <>
      <TextFilter name="search" />
      {next && (
        <Button variant="default" onClick={() => setBefore(next)}>
          Earlier
        </Button>
      )}
      {before && (
        <Button variant="default" onClick={() => setBefore("")}>
          Latest
        </Button>
      )}
      <Download label="Download" file={`${"job" in of ? of.job : of.id}.log`} read={readAll} />
    </>
  );
  return (
    <Panel title="Logs" aside={aside}>
      <Loaded from={logs}>
        {({ rows }) =>
          rows.length > 0 ? (
            <Lines rows={rows.toReversed()} hasNames={"job" in of} />
          ) : (
            <Faint>{search ? "No line has that text." : "Nothing was printed, or the history no longer has it."}</Faint>
          )
        }
      </Loaded>
    </Panel>
  );
}

/** Of a run, from its record. */
export function RunLogs({ run: { id, logs, tasks, hasMoreLogs } }: { run: RunView }): ReactNode {
  const [search] = useParam("search");
  const rows = logs
    .filter(({ text }) => text.toLowerCase().includes(search.toLowerCase()))
    .map((line) => ({ ...line, name: tasks.find((task) => task.id === line.task)?.name }));
  const aside = logs.length > 0 && (
    <>
      {hasMoreLogs && <Faint>The last lines. A task’s page may have earlier ones.</Faint>}
      <TextFilter name="search" />
      <Download label="Download" file={`${id}.log`} read={async () => asFile(rows)} />
    </>
  );
  return (
    <Panel title="Logs" aside={aside}>
      {rows.length > 0 ? (
        <Lines rows={rows} hasNames />
      ) : (
        <Faint>{search ? "No line has that text." : "Nothing was printed."}</Faint>
      )}
    </Panel>
  );
}
