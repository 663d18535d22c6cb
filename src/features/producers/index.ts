// Deployments, and the messages with which programs in any language call their tasks.
import type { Feature } from "../../handlers/feature.js";
import { onDeploy, onRollback, onUndeploy } from "./deployments.js";
import { onRefusal, onSubmission } from "./messages.js";
import { followKey, resultOf, submitOverHttp } from "./questions.js";
import { checkRequest, refuseIfSpanning, useInSpec, useInTerms } from "./spanning.js";
import { ProducerState, storedDeployment, storedThrottle, type ProducerTables } from "./state.js";
import { deploymentList } from "./views.js";
import { holdIfPaused, onPause } from "./pausing.js";

export const producers: Feature<ProducerState, ProducerTables> = {
  name: "producers",
  needs: ["emits", "submissions", "tenants", "workflows"],
  state: () => new ProducerState(),
  tables: { deployments: storedDeployment, throttles: storedThrottle },
  requests: { deploy: onDeploy, rollback: onRollback, undeploy: onUndeploy },
  inputs: { submission: onSubmission, refusal: onRefusal },
  hooks: {
    holdBack: holdIfPaused,
    checkCall: (tables, spec, job) => job && refuseIfSpanning(tables, job, useInSpec(spec)),
    checkTerms: (tables, terms, job) => refuseIfSpanning(tables, job, useInTerms(terms)),
    checkRequest,
  },
  questions: {
    pause: onPause,
    follow: followKey,
    submit: (tables, { submission }, grants, out) => submitOverHttp(tables, submission, grants, out),
    result: (tables, { deployment, key }, grants, out) => resultOf(tables, deployment, key, grants, out),
  },
  lists: { deployments: deploymentList },
  *check(tables) {
    for (const { id, job, versions } of tables.deployments.values()) {
      if (!tables.jobs.holds(job) || job.phase !== "running") yield `Deployment ${id} has no running job.`;
      for (const { hash } of versions)
        if (!job.code.has(hash)) yield `Deployment ${id} has lost the code of version ${hash}.`;
    }
    for (const { id } of tables.throttles.values())
      if (!tables.deployments.has(id)) yield `${id} is throttled but not deployed.`;
  },
};
