import { Group } from "@mantine/core";
import type { ReactNode } from "react";
import type { DeadLetterRow } from "../../../src/protocol/views";
import { pathOf, request } from "../api/client";
import { counted, size, visible } from "../format";
import { when } from "../parts/columns";
import { ActionButton } from "../parts/confirm";
import { Heading } from "../parts/layout";
import { List } from "../parts/list";
import type { Column } from "../parts/table";
import { useParams } from "react-router";
import { PACE, useApi } from "../api/use-api";
import { useParam } from "../parts/filters";
import { To } from "../parts/links";
import { Loaded, Problem } from "../parts/states";
import { Value } from "../parts/values";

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

function Message({ id, message }: DeadLetterRow): ReactNode {
  return (
    <>
      <pre className="output prose" style={{ maxHeight: 100 }}>
        {visible(message ?? "")}
      </pre>
      <To path={pathOf(["dead-letters", id])}>Read it all</To>
    </>
  );
}

function BulkActions(): ReactNode {
  const [search] = useParam("search");
  const subject = search ? `(those with “${search}”)` : "(every dead letter)";
  const clear = (action: string, done: string) => async (): Promise<string> => {
    const { count } = await request<{ count: number }>("/dead-letters/clear", "POST", {
      action,
      search: search || undefined,
    });
    return `${done} ${counted(count, "message")}.`;
  };
  return (
    <Group gap="xs" ml="auto">
      <ActionButton
        verb="Send all again"
        subject={subject}
        effect="They go back to their brokers."
        isHarmless
        isLarge
        run={clear("resend", "Sent")}
      />
      <ActionButton
        verb="Delete all"
        subject={subject}
        effect="They are gone for good."
        isLarge
        run={clear("discard", "Deleted")}
      />
    </Group>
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
      of={{ route: ["dead-letters"], filters: ["search"] }}
      controls={<BulkActions />}
      columns={COLUMNS}
      keyOf={({ id }) => id}
      empty={["No dead letters", "A producer’s message that is refused is kept here, with the reason."]}
    />
  );
}

export function DeadLetter(): ReactNode {
  const { id = "" } = useParams();
  return (
    <Loaded from={useApi<DeadLetterRow>(pathOf(["dead-letters", id]), { every: PACE.rare })}>
      {(letter) => (
        <>
          <Heading title={`Dead letter ${letter.key ?? id}`} aside={Actions(letter)} />
          <Problem title="Why it was refused">{letter.reason}</Problem>
          <Value title="Message" text={letter.message ?? `${size(letter.size)} that are not text`} />
        </>
      )}
    </Loaded>
  );
}
