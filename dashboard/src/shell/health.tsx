// Says when what the pages show is not the present.
import { Alert, ColorSwatch, Group } from "@mantine/core";
import { IconAlertTriangle, IconPlugConnectedX } from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { Status } from "../../../src/protocol/status";
import type { Polled } from "../api/use-api";
import { clock } from "../format";

export function Pulse({ status: { data, error } }: { status: Polled<Status> }): ReactNode {
  const [color, word] = error ? ["red", "Offline"] : data ? ["teal", "Live"] : ["gray", "Connecting"];
  return (
    <Group gap={6} fz="xs" c="dimmed" wrap="nowrap">
      <ColorSwatch size={8} color={`var(--mantine-color-${color}-6)`} withShadow={false} />
      {word}
    </Group>
  );
}

export function Banners({ status: { data, error, at } }: { status: Polled<Status> }): ReactNode {
  if (error)
    return (
      <Alert color="red" title="Disconnected" icon={<IconPlugConnectedX />}>
        {error.message} {data && `This is how things stood at ${clock(at)}.`} The page keeps trying.
      </Alert>
    );
  const unheld = data?.partitions.filter(({ holder }) => !holder).map(({ name }) => name) ?? [];
  if (unheld.length === 0) return null;
  return (
    <Alert color="orange" title={`No replica holds partition ${unheld.join(", ")}`} icon={<IconAlertTriangle />}>
      Nothing is scheduled there, and its figures are missing or old. A takeover takes a few seconds. If this lasts,
      start a replica with “heddle scheduler”.
    </Alert>
  );
}
