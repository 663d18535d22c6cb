import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import type { Retried, RunView } from "../../../src/protocol/runs";
import type { Page } from "../../../src/protocol/views";
import { allPages, pathOf, request } from "../api/client";
import type { Query } from "../api/client";
import { useMe } from "../api/me";
import { counted } from "../format";
import { ActionButton } from "./confirm";

export function Retry({ run: { id, key, state, obstacle } }: { run: RunView }): ReactNode {
  const navigate = useNavigate();
  if (useMe().role === "view" || obstacle) return null;
  const hasSucceeded = state === "finished";
  const run = async (isTicked: boolean): Promise<string> => {
    const started = await request<{ run: string }>(pathOf(["runs", id, "retry"]), "POST", {
      force: hasSucceeded || isTicked,
    });
    await navigate(pathOf(["runs", started.run]));
    return `${key ?? id} runs again.`;
  };
  return (
    <ActionButton
      verb="Retry"
      subject={`run ${key ?? id}`}
      effect={`It runs again with the same input, on the current version.${hasSucceeded ? " It has succeeded, so all that it does is done twice." : ""}`}
      option={hasSucceeded ? undefined : "Start a workflow over if its journal has ended"}
      isHarmless={!hasSucceeded}
      isLarge
      run={run}
    />
  );
}

export function RetryAll({
  filter,
  subject,
  isLarge,
}: {
  filter: Query;
  subject: string;
  isLarge?: boolean;
}): ReactNode {
  if (useMe().role === "view") return null;
  const given = Object.fromEntries(Object.entries(filter).filter(([, value]) => value));
  const run = async (): Promise<string> => {
    const all = await allPages((after) =>
      request<Page<Retried>>("/retry", "POST", { ...given, after: after ?? undefined }),
    );
    const left = all.filter(({ refusal }) => refusal);
    const others =
      left.length > 0 ? ` Left ${left.length} alone, such as ${left[0]?.key ?? left[0]?.id}: ${left[0]?.refusal}` : "";
    return `Started ${counted(all.length - left.length, "run")}.${others}`;
  };
  const effect =
    "Each runs again with the same input, on the current version, unless its key has been used again since.";
  return <ActionButton verb="Retry all" subject={subject} effect={effect} isLarge={isLarge} run={run} />;
}
