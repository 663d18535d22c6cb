// Says when what the pages show is not the present.
import { Alert, ColorSwatch, Group } from "@mantine/core";
import { IconAlertTriangle, IconPlugConnectedX } from "@tabler/icons-react";
import { useIsFetching } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import type { ReactNode } from "react";
import type { Status } from "../../../src/protocol/status";
import type { Polled } from "../api/use-api";
import { clock } from "../format";

const STALE_MS = 4000;

type Watched = Polled<Status> & { isStale: boolean };

/** A replica that is frozen or cut off gives no error for long, so an answer that is late counts too. */
export function useFreshness(status: Polled<Status>): Watched {
  const isFetching = useIsFetching({ queryKey: ["/status"] }) > 0;
  const [staleAt, setStaleAt] = useState<number>();
  useEffect(() => {
    const timer = isFetching ? setTimeout(() => setStaleAt(status.at), STALE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isFetching, status.at]);
  return { ...status, isStale: status.data !== undefined && staleAt === status.at };
}

export function ConnectionState({ status: { data, error, isStale } }: { status: Watched }): ReactNode {
  const [color, word] = error
    ? ["red", "Offline"]
    : isStale
      ? ["orange", "Stale"]
      : data
        ? ["teal", "Live"]
        : ["gray", "Connecting"];
  return (
    <Group gap={6} fz="xs" c="dimmed" wrap="nowrap">
      <ColorSwatch size={8} color={`var(--mantine-color-${color}-6)`} withShadow={false} />
      {word}
    </Group>
  );
}

export function Banners({ status: { data, error, at, isStale } }: { status: Watched }): ReactNode {
  if (error || isStale)
    return (
      <Alert color="red" title={error ? "Disconnected" : "No answer"} icon={<IconPlugConnectedX />}>
        {error?.message} {data && `This is how things stood at ${clock(at)}.`} The page keeps trying.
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
