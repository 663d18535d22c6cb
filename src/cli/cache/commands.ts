import type { Command } from "commander";
import { parseId, parsePartition, parseTenantQueue } from "../flags.js";
import { exit } from "../output.js";

export function addCacheCommands(heddle: Command): void {
  const cache = heddle.command("cache").description("show or remove cached results");

  cache
    .command("list")
    .description("list the cached results, each with why its call ran")
    .argument("[task]", "a part of its name, or a pattern with *", parseId("The task"))
    .option("--queue <path>", "only in this tenant queue, or below it", parseTenantQueue)
    .option("--partition <name>", "only this partition's", parsePartition)
    .option("--json", "print JSON")
    .action(async (name: string | undefined, flags) =>
      exit(await (await import("../lists/list.js")).list("cache", undefined, { ...flags, name, all: true })),
    );

  cache
    .command("clear")
    .description("remove cached results, so that their calls run again")
    .argument("[task]", "only those of the task with this name", parseId("The task"))
    .option("--queue <path>", "only this tenant queue's", parseTenantQueue)
    .option("--partition <name>", "only this partition's", parsePartition)
    .option("--json", "print JSON")
    .action(async (task: string | undefined, flags) => exit(await (await import("./clear.js")).clear(task, flags)));
}
