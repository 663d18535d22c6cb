import { untilReplicated, withInspector } from "../../cluster/admin/session.js";
import { pauseDeployment } from "../../http/inspect/run-actions.js";
import { show } from "../../protocol/units.js";

export async function pause(name: string, isPaused: boolean): Promise<void> {
  const changed = await withInspector((inspector) => pauseDeployment(inspector, name, isPaused, null));
  await untilReplicated();
  const state = isPaused ? "paused" : changed ? "resumed" : "not paused";
  console.log(`Deployment ${show(name)} is ${state}${isPaused && !changed ? " already" : ""}.`);
}
