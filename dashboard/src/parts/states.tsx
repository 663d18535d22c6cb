// What stands in for data that is not there.
import { Alert, Skeleton, Stack, Text, ThemeIcon } from "@mantine/core";
import { IconAlertTriangle, IconInbox } from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { Polled } from "../api/use-api";
import { visible } from "../format";

const TITLES: Record<number, string> = { 0: "Disconnected", 403: "Not allowed", 404: "Not found", 503: "Unavailable" };

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <Stack align="center" gap={4} py="xl" ta="center">
      <ThemeIcon variant="light" color="gray" size={40} radius="xl" mb={4}>
        <IconInbox size={22} />
      </ThemeIcon>
      <Text fw={500}>{title}</Text>
      <Text size="sm" c="dimmed">
        {children}
      </Text>
    </Stack>
  );
}

export function Problem({ title, children }: { title: string; children: string }): ReactNode {
  return (
    <Alert color="red" title={title} icon={<IconAlertTriangle />} className="words">
      {visible(children)}
    </Alert>
  );
}

export function Loaded<Data>({ from, children }: { from: Polled<Data>; children(data: Data): ReactNode }): ReactNode {
  const { data, error } = from;
  // The banners say it when the whole cluster is out of reach.
  const isShown = error && (data === undefined || (error.status !== 0 && error.status !== 503));
  return (
    <>
      {isShown && <Problem title={TITLES[error.status] ?? "The request failed"}>{error.message}</Problem>}
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <Stack role="progressbar" aria-label="Loading" gap="sm" py="xs">
          {["100%", "85%", "92%"].map((width) => (
            <Skeleton key={width} height={22} width={width} />
          ))}
        </Stack>
      )}
    </>
  );
}
