// Users' values and errors, as text.
import { Box, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { visible } from "../format";
import { Faint, Panel } from "./layout";

export function Value({ title, text }: { title: string; text: string | null | undefined }): ReactNode {
  if (!text) return null;
  return (
    <Panel title={title}>
      <pre className="output">{visible(text)}</pre>
    </Panel>
  );
}

interface FailureProps {
  title: string;
  error: { message: string; code?: string; stack?: string | null };
}

export function Failure({ title, error: { message, code, stack } }: FailureProps): ReactNode {
  return (
    <Panel title={title} aside={<Faint>{code}</Faint>}>
      <Text component="pre" className="output" ff="monospace" size="sm" c="var(--mantine-color-error)">
        {visible(message)}
      </Text>
      {stack && (
        <Box component="pre" className="output" mt="sm">
          {visible(stack)}
        </Box>
      )}
    </Panel>
  );
}
