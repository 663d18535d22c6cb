import { Box, Group, Progress, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { amount, count, sum } from "../format";
import { colorOf } from "./badges";
import { Faint } from "./layout";

interface MeterProps {
  name: string;
  used: number;
  total: number;
  format?: (value: number) => string;
}

export function Meter({ name, used, total, format = (value) => amount(name, value) }: MeterProps): ReactNode {
  const color = used > total ? "red" : "indigo";
  return (
    <Box miw={150}>
      <Group justify="space-between" gap="xs" wrap="nowrap" fz="xs" mb={2}>
        <Faint>{name}</Faint>
        <span style={{ whiteSpace: "nowrap" }}>{`${format(used)} / ${format(total)}`}</span>
      </Group>
      <Progress aria-label={name} size={6} color={color} value={total > 0 ? Math.min(100, (100 * used) / total) : 0} />
    </Box>
  );
}

export function Meters({ of }: { of: Iterable<[string, { used: number; total: number }]> }): ReactNode {
  return (
    <Stack gap={6}>
      {[...of].map(([name, use]) => !name.startsWith(":") && <Meter key={name} name={name} {...use} />)}
    </Stack>
  );
}

/** Counts by state, as one bar and in words. Grey ones are the bar's empty part. */
export function Shares({ of }: { of: Record<string, number> }): ReactNode {
  const parts = Object.entries(of).filter(([, value]) => value > 0);
  const total = sum(parts, ([, value]) => value);
  if (total === 0) return <Faint>–</Faint>;
  return (
    <Box miw={200}>
      <Progress.Root size={8} aria-hidden>
        {parts.map(
          ([state, value]) =>
            colorOf(state) !== "gray" && (
              <Progress.Section key={state} value={(100 * value) / total} color={colorOf(state)} miw={3} />
            ),
        )}
      </Progress.Root>
      <Faint>{parts.map(([state, value]) => `${count(value)}\u00a0${state}`).join(" · ")}</Faint>
    </Box>
  );
}
