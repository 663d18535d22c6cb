import type { ReactNode } from "react";
import { pathOf, request } from "../api/client";
import { useMe } from "../api/me";
import { ActionButton } from "./confirm";

const EFFECTS = {
  job: "Its unfinished tasks are cancelled, and its driver, if it has one, is disconnected.",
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
  const run = async (force: boolean): Promise<string> => {
    const { cancelled } = await request<{ cancelled: boolean }>(pathOf(["cancel", id]), "POST", { force });
    return cancelled
      ? `${isActor ? "Killed" : "Cancelled"} ${what} ${name}.`
      : `The ${what} ${name} had already ended.`;
  };
  return (
    <ActionButton
      verb={isActor ? "Kill" : "Cancel"}
      subject={`${what} ${name}`}
      effect={EFFECTS[what]}
      option={isActor ? undefined : "Kill the executors of running tasks at once"}
      isLarge={isLarge}
      run={run}
    />
  );
}
