import { adoptMarkers, readOwnership } from "../../store/generations.js";
import { printOutcome } from "../output.js";
import { withBlobs, withSession } from "../../cluster/admin/session.js";

export function adopt({ json }: { json?: boolean }): Promise<void> {
  return withSession(async ({ redis, settings, cluster }) => {
    const { copies } = await withBlobs(settings, (blobs) => readOwnership(redis, blobs, cluster));
    await adoptMarkers(redis, cluster, copies);
    printOutcome(json, { copies: copies.length }, () =>
      copies.length === 0
        ? "No other copy of this Redis has used the bucket."
        : "Blobs that this Redis does not name will be deleted, unless a replica still runs on the copy that wrote them.",
    );
  });
}
