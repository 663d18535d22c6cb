import { Anchor, Group } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { pathOf } from "../api/client";
import { visible } from "../format";
import { Faint } from "./layout";

const SHOWN_NODES = 6;

export function To({ path, children }: { path: string; children: ReactNode }): ReactNode {
  return (
    <Anchor component={Link} to={path} inherit>
      {typeof children === "string" ? visible(children) : children}
    </Anchor>
  );
}

/** Without a name, it shows the id. */
export function Ref({
  to,
  id,
  name,
}: {
  to: "runs" | "jobs" | "tasks" | "objects";
  id: string;
  name?: string;
}): ReactNode {
  return <To path={pathOf([to, id])}>{name ?? <span className="id">{id}</span>}</To>;
}

export function NodeLinks({ names }: { names: (string | null | undefined)[] }): ReactNode {
  const known = [...new Set(names.flatMap((name) => name ?? []))];
  if (known.length === 0) return <Faint>–</Faint>;
  return (
    <Group gap="0 8px">
      {known.slice(0, SHOWN_NODES).map((name) => (
        <To key={name} path={pathOf(["nodes"], { node: name })}>
          {name}
        </To>
      ))}
      {known.length > SHOWN_NODES && <Faint>and {known.length - SHOWN_NODES} more</Faint>}
    </Group>
  );
}
