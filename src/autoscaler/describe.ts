// Shapes and groups in words.
import { EXECUTOR_LABEL } from "../protocol/resources.js";
import { clip } from "../protocol/units.js";
import type { Demand, Wanted } from "../protocol/views.js";
import { printable } from "../support/printable.js";
import { counted, formatPlain } from "../protocol/format.js";

export function describeAmounts(amounts: Record<string, number>): string {
  const given = Object.entries(amounts).filter(([, amount]) => amount > 0);
  return given.map(([name, amount]) => `${name}=${formatPlain(name, amount)}`).join(" ") || "cpu=0";
}

export function describeShape({ resources, labels, isActor }: Omit<Wanted, "count">): string {
  const needs = Object.entries(labels).map(([name, value]) =>
    name.startsWith(EXECUTOR_LABEL) ? `executor ${name.slice(EXECUTOR_LABEL.length)}` : `label ${name}=${value}`,
  );
  return printable(clip([describeAmounts(resources), ...needs, ...(isActor ? ["an actor"] : [])].join(", "), 500));
}

export function describeGroup({ strategy, bundles }: Demand["groups"][number]): string {
  const kinds = clip([...new Set(bundles.map(describeAmounts))].join("; "), 500);
  return `a ${strategy} group of ${counted(bundles.length, "bundle")} (${kinds})`;
}
