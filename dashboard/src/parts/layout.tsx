import { Box, Group, Paper, SimpleGrid, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useId } from "react";
import type { ReactNode } from "react";
import { visible } from "../format";

interface Titled {
  title: string;
  /** What stands at the far end of the title's line. */
  aside?: ReactNode;
  children?: ReactNode;
}

export function Heading({ title, aside, children }: Titled): ReactNode {
  useDocumentTitle(`${visible(title)} · heddle`);
  return (
    <Group justify="space-between" mih={36}>
      <Group gap="sm">
        <Title order={1} size="h3">
          {visible(title)}
        </Title>
        {children}
      </Group>
      <Group gap="xs">{aside}</Group>
    </Group>
  );
}

export function Panel({ title, aside, children }: Titled): ReactNode {
  const id = useId();
  return (
    <Paper component="section" aria-labelledby={id} withBorder p="md" miw={0}>
      <Group justify="space-between" mb="sm">
        <Title id={id} order={2} size="h5" className="words">
          {visible(title)}
        </Title>
        <Group gap="xs">{aside}</Group>
      </Group>
      {children}
    </Paper>
  );
}

/** Those that are null are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  const known = Object.entries(of).filter(([, value]) => value !== null && value !== undefined);
  return (
    <SimpleGrid component="dl" cols={{ base: 2, sm: 4, lg: 6 }} m={0}>
      {known.map(([name, value]) => (
        <div key={name}>
          <Text component="dt" size="xs" c="dimmed">
            {name}
          </Text>
          <Box component="dd" m={0} fz="sm">
            {typeof value === "string" ? visible(value) : value}
          </Box>
        </div>
      ))}
    </SimpleGrid>
  );
}

export function Faint({ children }: { children: ReactNode }): ReactNode {
  return (
    <Text span size="xs" c="dimmed">
      {children}
    </Text>
  );
}
