// The commands that change targets and steer sweeps.
import { Argument, type Command } from "commander";
import { parseText } from "../../protocol/checks.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { SWEEP_POLICIES } from "../../protocol/sweeps.js";
import { numberIn } from "../../protocol/units.js";
import { exit } from "../output.js";
import { intervalOf, parsePartition, parseTenantQueue } from "../flags.js";
import type { PartitionFlags } from "../../cluster/admin/session.js";

function subcommand(parent: Command, name: string, description: string): Command {
  return parent
    .command(name)
    .description(description)
    .option("--partition <name>", "in which partition", parsePartition, DEFAULT_PARTITION);
}

export function addTargetCommands(heddle: Command): void {
  const targets = heddle.command("targets").description("set the things that tasks work on and must not overload");
  const onList = (name: string, source: string, description: string): Command =>
    subcommand(targets, name, description).option(
      "--source <name>",
      "whose last list it replaces",
      (text) => parseText(text, "--source"),
      source,
    );

  onList("apply", "file", "apply a YAML or JSON file of targets, whole; an invalid one changes nothing")
    .argument("<file>")
    .option("--dry-run", "check the file, and change nothing")
    .option("--json", "print JSON")
    .action(async (file: string, flags) => exit(await (await import("./apply.js")).apply(file, flags)));

  onList("sync", "command", "apply what a command prints, again and again; if it fails, the last good list stays")
    .usage("[options] -- command...")
    .argument("<command...>", "it runs without a shell, and prints YAML or one path on each line")
    .option("--every <duration>", "from one run's start to the next (default: 1m)", intervalOf("--every"))
    .option("--timeout <duration>", "how long one run may take (default: 1m)", intervalOf("--timeout"))
    .option("--once", "run it once; exit with 1 if nothing was applied")
    .passThroughOptions()
    .action(async (command: string[], flags) => exit(await (await import("./sync.js")).sync(command, flags)));

  const edit = (): Promise<typeof import("./edit.js")> => import("./edit.js");
  const onPath = (name: string, description: string): Command =>
    subcommand(targets, name, description).argument("<path>", "a target or a pattern");
  onPath("enable", "let work start on a target again").action(async (path, flags) =>
    exit(await (await edit()).setEnabled(path, true, flags)),
  );
  onPath("disable", "start nothing on a target or below it; what runs there becomes an orphan").action(
    async (path, flags) => exit(await (await edit()).setEnabled(path, false, flags)),
  );
  subcommand(targets, "pause", "start nothing on a target or below it for now; what runs there goes on")
    .argument("<path>", "a target")
    .option("--for <duration>", "how long (default: until it is resumed)", intervalOf("--for"))
    .action(async (path, flags) => exit(await (await edit()).pause(path, flags)));
  subcommand(targets, "resume", "end a pause, also one that RetryAfter has begun")
    .argument("<path>", "a target")
    .action(async (path, flags) => exit(await (await edit()).resume(path, flags)));
  onPath("remove", "remove a target and all below it; what runs there becomes an orphan").action(async (path, flags) =>
    exit(await (await edit()).remove(path, flags)),
  );
}

export function addSweepCommands(heddle: Command): void {
  const sweep = heddle.command("sweep").description("steer the sweeps that programs have made");
  const sweeps = (): Promise<typeof import("./sweep.js")> => import("./sweep.js");
  const onSweep = (name: string, description: string): Command =>
    subcommand(sweep, name, description)
      .argument("<name>", "the sweep")
      .option("--queue <path>", "its tenant queue (default: root.default)", parseTenantQueue);
  const running = (action: "pause" | "resume" | "remove" | "change") => async (name: string, flags: PartitionFlags) =>
    exit(await (await sweeps())[action](name, flags));

  onSweep("pause", "start no more runs; those that have begun become orphans").action(running("pause"));
  onSweep("resume", "start runs again").action(running("resume"));
  onSweep("delete", "remove it, with its record of what is done").action(running("remove"));

  onSweep("change", "change its share of the targets, or its priority")
    .option("--fraction <x>", "from 0 to 1; raising it keeps the targets that were in", numberIn)
    .option("--priority <n>", "its rank or weight, above 0", numberIn)
    .action(running("change"));

  onSweep("forgive", "forget its failures, so that those targets run again at once")
    .argument("[target]", "only on this one and those below it")
    .action(async (name: string, target: string | undefined, flags) =>
      exit(await (await sweeps()).forgive(name, target, flags)),
    );

  subcommand(sweep, "policy", "show or set how the next sweep to run is chosen")
    .addArgument(new Argument("[name]").choices(SWEEP_POLICIES))
    .action(async (name, flags) => exit(await (await sweeps()).policy(name, flags)));
}
