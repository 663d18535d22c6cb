// What an autoscaler may start.
import type { Millis } from "../protocol/ids.js";
import { type Amounts, byName, CPU, EXECUTOR_LABEL, type Labels, MEMORY, plainAmount } from "../protocol/resources.js";
import { Cgroup } from "../support/cgroup.js";
import { readExecutorTypes } from "../config/executor-types.js";

/** Marks a node as the autoscaler's. Its value is the node's type. */
export const TYPE_LABEL = "heddle/node-type";
export const MOST_NODES = 10_000;
export const DEFAULT_IDLE: Millis = 300_000;
export const DEFAULT_START_TIMEOUT: Millis = 300_000;

/** A program and its arguments, with placeholders. */
export type Argv = readonly string[];

export interface Commands {
  /** Without one, a node is a process on this machine. */
  start: Argv | undefined;
  stop: Argv | undefined;
}

interface DeclaredType extends Commands {
  name: string;
  amounts: Amounts;
  labels: Labels;
  executors: Record<string, string>;
  min: number;
  max: number;
  startTimeout: Millis;
}

export interface NodeType extends Omit<DeclaredType, "executors"> {
  /** What makes `heddle node` offer this. */
  flags: string[];
}

export interface Scaling {
  types: NodeType[];
  /** Over all types. */
  max: number;
  idle: Millis;
  /** For a node whose type is no longer declared. */
  stop: Argv | undefined;
}

/** Adds what such a node offers without being told: its labels, and on this machine the memory and executor types. */
export function nodeType({ executors, ...type }: DeclaredType): NodeType {
  const labels: Labels = [...type.labels, [TYPE_LABEL, type.name]];
  const flags = [
    ...type.amounts.flatMap(([name, amount]) => {
      const plain = `${plainAmount(name, amount)}`;
      return name === CPU ? ["--cpus", plain] : name === MEMORY ? ["--memory", plain] : `--resource=${name}=${plain}`;
    }),
    ...labels.map(([name, value]) => `--label=${name}=${value}`),
    ...Object.entries(executors).map(([name, command]) => `--executor=${name}=${command}`),
  ];
  const memory: Amounts = type.start ? [] : [[MEMORY, new Cgroup().memory]];
  const runs = Object.keys({ ...executors, ...(!type.start && readExecutorTypes(process.env)) });
  return {
    ...type,
    flags,
    amounts: byName(new Map([...memory, ...type.amounts])),
    labels: [...labels, ...runs.map((name) => [EXECUTOR_LABEL + name, ""] as const)],
  };
}
