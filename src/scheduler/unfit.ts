import { subjectOf } from "../protocol/spec-traits.js";
import {
  CPU,
  EXECUTOR_LABEL,
  formatAmount,
  formatAmounts,
  MEMORY,
  plainAmount,
  type Amounts,
} from "../protocol/resources.js";
import { show } from "../protocol/units.js";
import { isPlaced } from "../state/handles.js";
import { tooSmallFor, type Quota } from "../state/quotas.js";
import type { Task } from "../state/records.js";
import { hasLabels, isOpen } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";

function flagFor(name: string, amount: number): string {
  if (name === CPU) return `--cpus ${plainAmount(name, amount)}`;
  return name === MEMORY
    ? `--${formatAmount(name, amount).replace("=", " ")}`
    : `--resource ${formatAmount(name, amount)}`;
}

export function explainTooLarge(demand: Amounts, { label, max }: Quota): string {
  return `it needs ${formatAmounts(demand)}, but ${label} is limited to ${formatAmounts(max)}. Ask for less, or raise the limit.`;
}

/** Why no node could run the task even if it were empty, and what to do about it. */
export function explainUnfit(tables: Tables, task: Task): string {
  const { demand, labels } = task.spec.task;
  const nodes = [...tables.nodes.values()].filter(isOpen);
  const subject = subjectOf(task.spec.task);
  if (task.spec.group) {
    const cause = isPlaced(task.spec.group)
      ? "its bundle's node is leaving, or lacks its labels"
      : "its group is not placed";
    return `${subject} is waiting: ${cause}.`;
  }
  const quota = tooSmallFor(task.spec.job.limits, demand);
  if (quota) return `${subject} is waiting: ${explainTooLarge(demand, quota)}`;
  if (nodes.length === 0 && [...tables.nodes.values()].some(({ isDrained }) => isDrained))
    return `${subject} is waiting: every node is drained. Open one with "heddle drain NAME --undo".`;
  if (nodes.length === 0) {
    return `${subject} is waiting: partition ${show(tables.setup.partition)} has no node. Start one with "heddle node".`;
  }
  for (const [resource, amount] of demand) {
    const largest = nodes.reduce((most, node) => Math.max(most, node.capacity.get(resource) ?? 0), 0);
    if (amount <= largest) continue;
    return (
      `${subject} is waiting: it needs ${formatAmount(resource, amount)}, but the largest node has ` +
      `${formatAmount(resource, largest)}. Start a node with ${flagFor(resource, amount)}, or ask for less.`
    );
  }
  const type = labels
    .find((label) => label[0].startsWith(EXECUTOR_LABEL) && !nodes.some((node) => hasLabels(node, [label])))?.[0]
    .slice(EXECUTOR_LABEL.length);
  if (type)
    return `${subject} is waiting: no node has the executor type ${type}. Start one with --executor ${type}=COMMAND.`;
  const { lacking } = tables.shapes.get(task.spec.shapeKey) ?? {};
  const without = nodes.filter((node) => lacking?.nodes.has(node)).map(({ profile }) => show(profile.name));
  if (without.length > 0)
    return `${subject} is waiting: its function is not in the executor of ${without.slice(0, 3).join(", ")}. Start a node that has it.`;
  const absent = labels.find((label) => !nodes.some((node) => hasLabels(node, [label])))?.join("=");
  if (absent) return `${subject} is waiting: no node has the label ${absent}. Start one with --label ${absent}.`;
  const needs = [...demand.map((amount) => formatAmount(...amount)), ...labels.map((label) => label.join("="))];
  return `${subject} is waiting: no one node has all of ${needs.join(", ")}. Start such a node, or ask for less.`;
}
