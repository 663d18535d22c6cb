// The reference of settings.
import { RECIPES } from "../../src/cluster/services/recipes.js";
import { readPolicy } from "../../src/config/policy.js";
import * as variables from "../../src/config/variables.js";
import type { Variable } from "../../src/config/variables.js";
import { formatSize } from "../../src/protocol/units.js";
import { code, generatedFrom, table } from "./markdown.js";

const INTRODUCTION = `heddle is configured through environment variables. A blank one counts as unset. A duration is a
number of milliseconds or text such as \`30s\`, and a size is a number of bytes or text such as \`512Mi\`.`;

const SECTIONS: [title: string, text: string, variables: Record<string, Variable>][] = [
  [
    "Every process",
    `These say where the [services](../production/services.md) are. RabbitMQ is optional, but all replicas must have the
    same setting for it. An AWS profile, a web identity and container credentials are used without \`HEDDLE_AWS_CHAIN\`.`,
    variables.SERVICE_VARIABLES,
  ],
  ["Drivers", "A driver is your program, which calls `main` or `connect`.", variables.DRIVER_VARIABLES],
  [
    "Scheduler replicas",
    `Set these where \`heddle scheduler\` runs. Drivers and nodes learn the ones that they need when they join. An embedded
    cluster reads them too. [Reliability](../production/reliability.md) explains heartbeats, credit and limits.`,
    variables.REPLICA_VARIABLES,
  ],
  [
    "Nodes",
    "Set these where `heddle node` runs. An embedded cluster reads them too. [Nodes](../production/nodes.md) explains them.",
    variables.NODE_VARIABLES,
  ],
  ["`heddle up`", "See [Run a cluster on your machine](../guides/local-cluster.md).", variables.UP_VARIABLES],
  ["Set by heddle", "heddle sets these for the processes that it starts.", variables.PROVIDED_VARIABLES],
];

const size = (bytes: number): string => formatSize(bytes).replace(/[ B]/g, "");
const duration = (millis: number): string =>
  millis % 3_600_000 === 0 ? `${millis / 3_600_000}h` : `${millis / 1000}s`;
const policy = readPolicy({});

const DEFAULTS_ELSEWHERE: Record<string, string | number> = {
  HEDDLE_HEARTBEAT: duration(policy.heartbeat),
  HEDDLE_MISSED_HEARTBEATS: policy.missedHeartbeats,
  HEDDLE_JOB_CREDIT: size(policy.jobCredit),
  HEDDLE_DEPLOYMENT_CREDIT: policy.deploymentCredit,
  HEDDLE_TASK_EVENTS: policy.taskEvents,
  HEDDLE_CODE_KEEP: duration(policy.codeKeep),
  HEDDLE_CACHE_BUDGET: size(policy.cacheBudget),
  HEDDLE_RUN_KEEP: `${policy.runKeep.other / 86_400_000}d`,
  HEDDLE_FAILED_RUN_KEEP: `${policy.runKeep.failed / 86_400_000}d`,
  HEDDLE_RUN_BUDGET: size(policy.runBudget),
  HEDDLE_RESERVATIONS: policy.reserves ? "on" : "off",
  HEDDLE_MAX_ARGUMENTS: policy.limits.arguments,
  HEDDLE_MAX_RETURNS: policy.limits.returns,
  HEDDLE_MAX_VALUE_SIZE: size(policy.limits.valueSize),
  HEDDLE_MAX_QUEUED_TASKS: policy.limits.queuedTasks,
  ...Object.fromEntries(Object.values(RECIPES).map(({ image }) => [image.setting, image.default])),
};

function rowOf([name, variable]: [string, Variable]): string[] {
  const value = variable.default ?? DEFAULTS_ELSEWHERE[name];
  return [code(name), value === undefined ? (variable.unset ?? "") : code(String(value)), variable.about];
}

export function settingsPage(): string {
  const sections = SECTIONS.flatMap(([title, text, listed]) => [
    `## ${title}`,
    text,
    table(["variable", "default", "meaning"], Object.entries(listed).map(rowOf)),
  ]);
  return ["# Settings", generatedFrom("src/config/variables.ts"), INTRODUCTION, ...sections].join("\n\n");
}
