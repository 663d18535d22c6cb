import { Argument } from "commander";
import type { Command } from "commander";
import { UsageError } from "../protocol/errors.js";
import { parsePartition } from "./flags.js";
import type { ListFlags } from "./targets/list.js";

const OF_PRODUCERS = ["deployments", "schedules", "dead-letters"] as const;
const OF_TARGETS = ["targets", "sweeps", "orphans"] as const;

type Listed = (typeof OF_PRODUCERS)[number] | (typeof OF_TARGETS)[number];

async function list(what: Listed, pattern: string | undefined, flags: ListFlags): Promise<number> {
  if (pattern !== undefined && what !== "targets")
    throw new UsageError(`Only "heddle list targets" takes a pattern: leave it out.`);
  if (what === "targets" || what === "sweeps" || what === "orphans")
    return (await import("./targets/list.js"))[what](flags, pattern);
  if (flags.watch || flags.partition)
    throw new UsageError(`--watch and --partition are for ${OF_TARGETS.join(", ")}: leave them out.`);
  return (await import("./producers/list.js")).list(what, flags);
}

export function addListCommand(heddle: Command, exit: (code: number) => void): void {
  heddle
    .command("list")
    .description("list deployments with their versions, schedules, refused messages, targets, sweeps or orphans")
    .addArgument(new Argument("<what>").choices([...OF_PRODUCERS, ...OF_TARGETS]))
    .argument("[pattern]", 'only the targets that match, such as "host1/*"')
    .option(
      "--partition <name>",
      "whose targets (default: default), or sweeps or orphans (default: all)",
      parsePartition,
    )
    .option("--watch", "show targets, sweeps or orphans as they change, with progress bars")
    .option("--json", "print JSON; with --watch, one line for each change")
    .action(async (what: Listed, pattern: string | undefined, flags) => exit(await list(what, pattern, flags)));
}
