import type { Lister } from "../../handlers/listers.js";
import type { Rows } from "../../protocol/lists.js";
import type { Deployment, ProducerTables } from "./state.js";

export const deploymentList: Lister<ProducerTables, Deployment, Rows["deployments"]> = {
  items: (tables) => tables.deployments.values(),
  row: (tables, { id, job, versions, isPaused }) => ({
    name: id,
    job: job.id,
    queue: job.profile.queue,
    hasCredit: !tables.throttles.has(id),
    isPaused,
    versions: versions.map(({ hash, deployedAt, tasks }) => ({
      version: hash,
      deployedAt,
      tasks: tasks.map(([name]) => name),
    })),
  }),
  facets: (_, { id, job }) => ({ id, name: id, job }),
};
