import { Badge, Group } from "@mantine/core";
import type { ReactNode } from "react";
import { visible } from "../format";

const STATES_BY_COLOR = {
  blue: ["running", "finishing", "uploading", "busy", "dynamic"],
  teal: ["finished", "done", "alive", "placed", "enabled", "stored", "inline", "local", "has credit"],
  red: ["failed", "rejected", "stopped", "stuck", "died"],
  orange: ["retrying", "backing off", "drained", "draining", "ending", "removing", "cancelled", "out of credit"],
  yellow: ["ready", "starting", "paused"],
  grape: ["parked", "delayed"],
};

export function colorOf(state: string): string {
  return Object.entries(STATES_BY_COLOR).find(([, states]) => states.includes(state))?.[0] ?? "gray";
}

export function State({ of }: { of: string }): ReactNode {
  const color = colorOf(of);
  const ink = `light-dark(color-mix(in srgb, var(--mantine-color-${color}-9) 80%, black), var(--mantine-color-${color}-3))`;
  return (
    <Badge variant="light" color={color} c={ink} tt="none" fw={600} miw="max-content">
      {of}
    </Badge>
  );
}

export function Tags({ of }: { of: string[] }): ReactNode {
  return (
    <Group gap={4}>
      {of.map((tag) => (
        <Badge key={tag} variant="default" radius="sm" tt="none" fw={400} maw={260} title={tag}>
          {visible(tag)}
        </Badge>
      ))}
    </Group>
  );
}
