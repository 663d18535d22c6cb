// What operators say about nodes: drain, resize, foreign allocations, decommission, restart, logs.
import type { NodeCommand, NodeRequest } from "../protocol/messages.js";
import { byName } from "../protocol/resources.js";
import { applySettings } from "../state/ledger.js";
import type { Node, NodeSettings } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { noteNodeChange, recordNode } from "./nodes.js";
import type { StepOutput } from "./step-output.js";

function store(tables: Tables, settings: NodeSettings): void {
  if (settings.isDrained !== null || settings.capacity.length + settings.foreign.length > 0)
    tables.nodeSettings.add(settings);
  else tables.nodeSettings.deleteAt(settings.id);
}

function changed(settings: NodeSettings, command: NodeCommand): NodeSettings {
  switch (command.op) {
    case "drain":
      return { ...settings, isDrained: command.isDrained };
    case "resize":
      return { ...settings, capacity: byName(new Map([...settings.capacity, ...command.capacity])) };
    case "foreign": {
      const others = settings.foreign.filter(([id]) => id !== command.id);
      return { ...settings, foreign: command.amounts.length > 0 ? [...others, [command.id, command.amounts]] : others };
    }
    default:
      return settings;
  }
}

function named(tables: Tables, name: string): Node[] {
  return [...tables.nodes.values()].filter(({ profile }) => profile.name === name);
}

export function onNodeRequest(tables: Tables, { address, name, command }: NodeRequest, out: StepOutput): void {
  const nodes = named(tables, name);
  const settings = tables.nodeSettings.get(name);
  const attempts = nodes.reduce((sum, node) => sum + node.attempts.size, 0);
  const latest = nodes.toSorted((a, b) => b.joined - a.joined)[0];
  // The node answers this one itself.
  if (command.op === "logs" && latest)
    return out.order(latest, { type: "logs", address, pid: command.pid, bytes: command.bytes });
  out.post(address, { type: "done", nodes: nodes.length, attempts }, true);
  if (nodes.length > 0)
    store(tables, changed(settings ?? { id: name, isDrained: null, capacity: [], foreign: [] }, command));
  else if (settings && command.op === "decommission") tables.nodeSettings.delete(settings);
  for (const node of nodes) {
    const wasDrained = node.isDrained;
    applySettings(tables, node);
    noteNodeChange(tables, node);
    if (node.isDrained !== wasDrained) {
      recordNode(tables, node, wasDrained ? "undrained" : "drained");
      out.order(node, { type: "drained", isDrained: node.isDrained });
    }
    if (command.op === "restart" && attempts === 0) out.order(node, { type: "restart" });
    if (command.op === "decommission") out.order(node, { type: "decommission" });
  }
}

/** A node that is started again has the size that its flags say. One that is decommissioned is forgotten. */
export function onNodeLeft(tables: Tables, { profile }: Node, isForGood: boolean): void {
  const settings = tables.nodeSettings.get(profile.name);
  if (!settings || named(tables, profile.name).length > 0) return;
  if (isForGood) tables.nodeSettings.delete(settings);
  else store(tables, { ...settings, isDrained: settings.isDrained || null, capacity: [] });
}
