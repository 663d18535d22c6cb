// Is anything wrong?
import { Alert, Stack } from "@mantine/core";
import { IconCircleCheck } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { PAUSE_CAUSES, type CheckReport, type Status } from "../../../src/protocol/status";
import { pathOf } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { counted, moment, visible } from "../format";
import { Causes, type Grouped } from "./causes";
import { Faint, Panel } from "./layout";
import { To } from "./links";

const SHOWN = 5;
const RECENT = { since: "24h" };

type Trouble = [subject: string, path: string, text: string];

function troublesOf({ jobs, paused, targets }: Status): Trouble[] {
  return [
    ...jobs.flatMap(({ id, name, problem }): Trouble[] =>
      problem ? [[`Job ${name}`, pathOf(["jobs", id]), problem]] : [],
    ),
    ...paused.map(({ deployment, cause }): Trouble => [
      `Deployment ${deployment}`,
      "/deployments",
      PAUSE_CAUSES[cause],
    ]),
    ...targets.warnings.map((warning): Trouble => ["Targets", "/targets", warning]),
  ];
}

export function LastCheck(): ReactNode {
  const last = useApi<{ last: CheckReport | null }>("/check", { every: PACE.rare }).data?.last;
  if (!last) return "none yet: run “heddle check”";
  const { at, breaches } = last;
  const verdict =
    breaches.length === 0 ? "all invariants held" : `${counted(breaches.length, "problem")}, such as: ${breaches[0]}`;
  return (
    <span style={{ color: breaches.length > 0 ? "var(--mantine-color-error)" : undefined }}>
      {visible(`${moment(at)}, ${verdict}`)}
    </span>
  );
}

export function Attention({ status }: { status: Status }): ReactNode {
  const troubles = troublesOf(status);
  const groups = useApi<Grouped>(pathOf(["failures"], RECENT), { every: PACE.slow }).data?.groups;
  if (troubles.length === 0 && !groups) return null;
  if (troubles.length === 0 && groups?.length === 0)
    return (
      <Alert role="note" color="teal" icon={<IconCircleCheck />} p="sm">
        No job is stuck or paused, and no run has failed in the last 24 hours.
      </Alert>
    );
  const all = <To path={pathOf(["failures"], RECENT)}>Failures of the last 24 hours</To>;
  return (
    <Panel title="Needs attention" aside={<Faint>{all}</Faint>}>
      <Stack gap="xs">
        {troubles.slice(0, SHOWN).map(([subject, path, text], index) => (
          <Alert key={index} role="note" color="orange" p="xs" className="words">
            <To path={path}>{subject}</To>: {visible(text)}
          </Alert>
        ))}
        {troubles.length > SHOWN && <Faint>and {troubles.length - SHOWN} more</Faint>}
        {groups && groups.length > 0 && <Causes groups={groups.slice(0, SHOWN)} filter={RECENT} />}
      </Stack>
    </Panel>
  );
}
