import type { ReactNode } from "react";
import { useStatus } from "../api/use-api";
import { usePartition } from "../parts/filters";
import { Loaded } from "../parts/states";
import { Timeline } from "../parts/timeline";

export function ClusterTimeline(): ReactNode {
  const [partition, control] = usePartition();
  return (
    <Loaded from={useStatus()}>
      {({ tasks }) => (
        <Timeline
          title="Attempts by node"
          of={{ partition }}
          stamp={`${tasks.finished} ${tasks.failed}`}
          controls={control}
        />
      )}
    </Loaded>
  );
}
