// `heddle demand` and `heddle minimum`.
import { parseProfile } from "../../client/driver/profile.js";
import { parseMinimum, reportDemand } from "../../http/inspect/demand.js";
import { parseText } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import type { Minimum } from "../../protocol/questions.js";
import { plainAmounts } from "../../protocol/resources.js";
import { formatDuration, show } from "../../protocol/units.js";
import type { DemandReport } from "../../protocol/views.js";
import { printable } from "../../support/printable.js";
import { type AmountFlags, parsePairs, parseResources } from "../flags.js";
import { printOutcome } from "../output.js";
import { withInspector } from "../../cluster/admin/session.js";
import { formatTable } from "../table.js";
import { describeAmounts, describeGroup, describeShape } from "../../autoscaler/describe.js";
import { TYPE_LABEL } from "../../autoscaler/node-types.js";

/** The options that the command line has other words for. */
const WORDS: Record<string, string> = { count: "The count", cpu: "--cpus", resources: "--resource", labels: "--label" };

interface MinimumFlags extends AmountFlags {
  partition: string;
  user?: string;
  executor?: string;
}

function formatDemand({ unmet, wanted, shapes, groups, minimum, nodes }: DemandReport): string {
  const waiting = [
    ...shapes.map((shape) => [shape.count, describeShape(shape)]),
    ...groups.map((group) => [1, describeGroup(group)]),
  ];
  const asked = minimum.map((each) => [each.count, describeShape(each), each.user ?? ""]);
  const idle = nodes.map(({ name, labels, state, idleFor }) => [
    name,
    labels[TYPE_LABEL] ?? "-",
    state,
    idleFor === null ? "-" : formatDuration(idleFor),
  ]);
  return [
    `Unmet:  ${describeAmounts(unmet)}\nWanted: ${describeAmounts(wanted)}`,
    formatTable(["WAITING", "FOR"], waiting, "Nothing waits for a node."),
    formatTable(["MINIMUM", "OF", "USER"], asked, "Nobody has asked for a minimum."),
    formatTable(["NODE", "TYPE", "STATE", "IDLE"], idle, "There are no nodes."),
  ].join("\n\n");
}

export function demand({ partition, json }: { partition: string; json?: boolean }): Promise<void> {
  return withInspector(async (inspector) => {
    const report = reportDemand(
      await inspector.ask(await inspector.partition(partition), { op: "demand" }, null),
      null,
    );
    printOutcome(json, report, () => formatDemand(report));
  });
}

function shapeIn(count: number, flags: MinimumFlags): Minimum["bundles"][number] {
  const { cpus: cpu, memory, executor } = flags;
  const resources = plainAmounts(parseResources({ resource: flags.resource }));
  const labels = Object.fromEntries(parsePairs(flags.label, "--label", "zone=eu"));
  if (count === 0 && (cpu ?? memory ?? executor ?? flags.resource ?? flags.label) !== undefined)
    throw new UsageError("A count of 0 withdraws the whole minimum: leave out what each needs.");
  return parseMinimum({ count, cpu, memory, resources, labels, executor }, (option) => WORDS[option] ?? `--${option}`);
}

export function minimum(count: number, flags: MinimumFlags): Promise<void> {
  const user = parseText(flags.user ?? parseProfile({}, "the command").user, "--user");
  const shape = shapeIn(count, flags);
  return withInspector(async (inspector) => {
    const bundles = count > 0 ? [shape] : [];
    await inspector.ask(await inspector.partition(flags.partition), { op: "minimum", user, bundles }, null);
    const each = describeShape({ resources: plainAmounts(shape.demand), labels: Object.fromEntries(shape.labels) });
    console.log(
      printable(`The minimum of ${show(user)} is ${count > 0 ? `room for ${count} of ${each}` : "withdrawn"}.`),
    );
  });
}
