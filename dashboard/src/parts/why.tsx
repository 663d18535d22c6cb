import { Alert, Breadcrumbs, Stack, Text } from "@mantine/core";
import { IconBulb } from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { Explanation } from "../../../src/protocol/views";
import { visible } from "../format";
import { STEP } from "./columns";
import { Faint, Panel } from "./layout";
import { Ref } from "./links";
import { DataTable } from "./table";

export function Why({ of: { through, reason, placement, cache } }: { of: Explanation }): ReactNode {
  if (!reason && !placement && !cache) return null;
  const root = through.at(-1);
  return (
    <Panel title="Explanation">
      <Stack gap="xs" className="words">
        {through.length > 0 && (
          <Breadcrumbs separator="→" fz="sm">
            <span>It waits for</span>
            {through.map(({ id, name }) => (
              <Ref key={id} to="tasks" id={id} name={name} />
            ))}
          </Breadcrumbs>
        )}
        {reason && <Text>{visible(root ? `Task "${root.name}": ${reason.text}` : reason.text)}</Text>}
        {reason?.remedy && (
          <Alert role="note" icon={<IconBulb />} p="sm">
            {visible(reason.remedy)}
          </Alert>
        )}
        {cache && <Text size="sm">{visible(cache)}</Text>}
        {placement && <Text size="sm">{visible(placement)}</Text>}
      </Stack>
    </Panel>
  );
}

export function Steps({ of: { run } }: { of: Explanation }): ReactNode {
  if (!run) return null;
  return (
    <Panel title="Steps" aside={<Faint>{visible(`key ${run.key}`)}</Faint>}>
      <DataTable rows={run.steps} columns={STEP} keyOf={({ name }) => name} />
      {run.mail.length > 0 && <Faint>{visible(`Unread messages: ${run.mail.join(", ")}`)}</Faint>}
    </Panel>
  );
}
