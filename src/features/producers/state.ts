import type { StoredForm } from "../../handlers/feature.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import type { PauseCause } from "../../protocol/status.js";
import type { Version } from "../../protocol/submissions.js";
import type { Job, Task } from "../../state/records.js";
import { deploymentScope } from "../../state/scopes.js";
import { need, Table } from "../../state/table.js";
import type { EmitTables } from "../emits/state.js";
import type { TenantTables } from "../tenants/state.js";
import type { WorkflowTables } from "../workflows/state.js";

export interface Deployment {
  /** Its name. */
  readonly id: string;
  readonly job: Job;
  /** The current one first. */
  readonly versions: Version[];
  /** What a `$file` must start with. They are not a version's, since a message may name an old one. */
  readonly filePrefixes: string[];
  readonly isPaused: boolean;
  /** All its partitions, if it has several. */
  readonly spans: string[] | null;
  // derived
  pauseLoggedAt: Millis;
}

/** A deployment that is out of credit. Every replica's ingress reads this table. */
export interface Throttle {
  readonly id: string;
  readonly cause: PauseCause;
  /** BullMQ's messages still come in, with their arguments in S3: while they wait, they fill Redis too. */
  readonly drains: boolean;
}

export class ProducerState {
  readonly deployments = new Table<string, Deployment>();
  readonly throttles = new Table<string, Throttle>();
  /** By the job of each paused deployment, the tasks that were about to start. */
  readonly pausedJobs = new Map<Job, Set<Task>>();
}

export type ProducerTables = EmitTables & WorkflowTables & TenantTables & ProducerState;

/** Call for a new or a loaded deployment, and when its versions change. */
export function indexDeployment(tables: ProducerTables, { id, job, versions, isPaused }: Deployment): void {
  if (isPaused && !tables.pausedJobs.has(job)) tables.pausedJobs.set(job, new Set());
  tables.standingJobs.set(deploymentScope(id), job);
  job.keptCode = versions.map(({ hash }) => hash);
  tables.dirtyJobs.add(job);
}

export type StoredDeployment = [
  job: JobId,
  versions: Version[],
  filePrefixes?: string[],
  isPaused?: boolean,
  spans?: string[] | null,
];

export const storedDeployment: StoredForm<ProducerTables, Deployment, StoredDeployment> = {
  store: (row) => [row.job.id, row.versions, row.filePrefixes, row.isPaused, row.spans],
  load(tables, id, [jobId, versions, filePrefixes = [], isPaused = false, spans = null]) {
    const job = need(tables.jobs, jobId, "job");
    indexDeployment(
      tables,
      tables.deployments.restore({ id, job, versions, filePrefixes, isPaused, spans, pauseLoggedAt: -Infinity }),
    );
  },
};

export type StoredThrottle = [cause?: PauseCause, drains?: boolean];

export const storedThrottle: StoredForm<ProducerTables, Throttle, StoredThrottle> = {
  store: (row) => [row.cause, row.drains],
  load: (tables, id, [cause = "tasks", drains = false]) => void tables.throttles.restore({ id, cause, drains }),
};
