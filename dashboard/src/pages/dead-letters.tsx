import { Group } from "@mantine/core";
import type { ReactNode } from "react";
import type { DeadLetterRow } from "../../../src/http/responses";
import { pathOf, request } from "../api/client";
import { size, visible } from "../format";
import { when } from "../parts/columns";
import { ActionButton } from "../parts/confirm";
import { Faint } from "../parts/layout";
import { List } from "../parts/list";
import type { Column } from "../parts/table";

function Actions({ id, key }: DeadLetterRow): ReactNode {
  const subject = `message ${key ?? id}`;
  return (
    <Group gap={6} justify="flex-end" wrap="nowrap">
      <ActionButton
        verb="Send again"
        subject={subject}
        effect="It goes back to its broker as it was. If it is refused again, it returns here."
        isHarmless
        run={() => request(pathOf(["dead-letters", id, "resend"]), "POST", {}).then(() => `Sent ${subject} again.`)}
      />
      <ActionButton
        verb="Delete"
        subject={subject}
        effect="It is gone for good."
        run={() => request(pathOf(["dead-letters", id]), "DELETE").then(() => `Deleted ${subject}.`)}
      />
    </Group>
  );
}

function Message({ message }: DeadLetterRow): ReactNode {
  if (message === null) return <Faint>Too large to show, or not text</Faint>;
  return (
    <pre className="output prose" style={{ maxHeight: 100 }}>
      {visible(message)}
    </pre>
  );
}

const COLUMNS: Column<DeadLetterRow>[] = [
  when("Refused"),
  { title: "Broker", cell: ({ broker }) => broker },
  { title: "Key", width: "12%", cell: ({ key }) => key },
  { title: "Reason", width: "26%", cell: ({ reason }) => <div className="prose">{visible(reason)}</div> },
  { title: "Message", width: "26%", cell: Message },
  { title: "Size", kind: "figure", cell: (letter) => size(letter.size) },
  { title: "Actions", kind: "action", cell: Actions },
];

export function DeadLetters(): ReactNode {
  return (
    <List
      route={["dead-letters"]}
      columns={COLUMNS}
      keyOf={({ id }) => id}
      empty={["No dead letters", "A producer’s message that is refused is kept here, with the reason."]}
    />
  );
}
