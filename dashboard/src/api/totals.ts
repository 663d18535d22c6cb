import type { NodeStatus } from "../../../src/protocol/status";

export function totalsOf(nodes: NodeStatus[]): Map<string, { used: number; total: number }> {
  const totals = new Map<string, { used: number; total: number }>();
  for (const [name, { used, total }] of nodes.flatMap(({ resources }) => Object.entries(resources))) {
    const before = totals.get(name) ?? { used: 0, total: 0 };
    if (!name.startsWith(":")) totals.set(name, { used: before.used + used, total: before.total + total });
  }
  return totals;
}
