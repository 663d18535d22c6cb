import type { ReactNode } from "react";
import { pathOf, request } from "../api/client";
import { useMe } from "../api/me";
import { ActionButton } from "./confirm";
import type { JobStatus } from "../../../src/protocol/status";
import type { TaskRow } from "../../../src/protocol/views";

const EFFECTS = {
  job: "Its unfinished tasks are cancelled, and its driver, if it has one, is disconnected.",
  work: "Its unfinished tasks are cancelled. The job stays, and takes new work.",
  run: "All of its tasks are cancelled. A workflow gets to undo its steps first.",
  task: "It is cancelled with the tasks that it started. Those that wait for its result fail.",
  actor: "It ends with no restart, and its unfinished calls fail.",
};

interface CancelProps {
  what: keyof typeof EFFECTS;
  id: string;
  name: string;
  isLarge?: boolean;
}

export function Cancel({ what, id, name, isLarge }: CancelProps): ReactNode {
  if (useMe().role === "view") return null;
  const isActor = what === "actor";
  const subject = what === "work" ? `the work of ${name}` : `${what} ${name}`;
  const run = async (force: boolean): Promise<string> => {
    const { cancelled } = await request<{ cancelled: boolean }>(
      pathOf(what === "run" ? ["runs", id, "cancel"] : ["cancel", id]),
      "POST",
      { force },
    );
    return cancelled ? `${isActor ? "Killed" : "Cancelled"} ${subject}.` : `Nothing was left of ${subject}.`;
  };
  return (
    <ActionButton
      verb={isActor ? "Kill" : "Cancel"}
      subject={subject}
      effect={EFFECTS[what]}
      option={isActor ? undefined : "Kill the executors of running tasks at once"}
      isLarge={isLarge}
      run={run}
    />
  );
}

export function CancelJob({
  job: { id, name, isStanding, tasks },
  isLarge,
}: {
  job: Pick<JobStatus, "id" | "name" | "isStanding" | "tasks">;
  isLarge?: boolean;
}): ReactNode {
  return (
    (!isStanding || tasks > 0) && <Cancel what={isStanding ? "work" : "job"} id={id} name={name} isLarge={isLarge} />
  );
}

export function CancelTask({ task: { id, name, isActor }, isLarge }: { task: TaskRow; isLarge?: boolean }): ReactNode {
  return <Cancel what={isActor ? "actor" : "task"} id={id} name={name} isLarge={isLarge} />;
}
