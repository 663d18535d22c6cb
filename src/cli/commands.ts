// The commands and their flags. Each one's module is loaded only when it runs.
import { Command } from "commander";
import { printable } from "../support/printable.js";
import { heddleVersion } from "../support/package.js";
import { developing, withDevelopingFlags } from "./developing/flags.js";
import { addTokenCommands } from "./tokens/commands.js";
import { addCacheCommands } from "./cache/commands.js";
import { addDaemonCommands } from "./daemons/commands.js";
import { parseCpus } from "./flags.js";
import { addInspectCommands, addStatusCommands } from "./inspect/commands.js";
import { addListCommand } from "./lists/commands.js";
import { addNodeCommands } from "./nodes/commands.js";
import { addProducerCommands } from "./producers/commands.js";
import { addScalingCommands } from "./scaling/commands.js";
import { addSweepCommands, addTargetCommands } from "./targets/commands.js";
import { addTenantCommands } from "./tenants/commands.js";
import { addRunCommands } from "./runs/commands.js";

export const heddle = new Command("heddle")
  .description("Run graphs of TypeScript functions across machines.")
  .version(heddleVersion())
  .enablePositionalOptions()
  .configureOutput({
    outputError: (text, write) =>
      write(
        `heddle: ${printable(
          text
            .replace(/^error: /, "")
            .trim()
            .replaceAll("\n", " "),
        )}\n`,
      ),
  });

withDevelopingFlags(heddle.command("run"), "run")
  .description("run a TypeScript or JavaScript program, embedded unless HEDDLE_REDIS_URL is set")
  .argument("<file>", "the program")
  .argument("[args...]", "its arguments")
  .option("--cpus <n>", "the CPUs of the embedded cluster (default: all)", parseCpus)
  .option("--dashboard", "serve the dashboard while it runs, on the port in HEDDLE_DASHBOARD or a free one")
  .option("--inspect", "wait for a debugger, and run the tasks in this process, so that breakpoints reach them")
  .option("--no-cache", "run every call that has a cache, and keep the new results")
  .option("--graph <file>", "at its end, write the graph of its calls for Graphviz, or as JSON to a .json file")
  .option("--no-progress", "show no progress, which a terminal gets by default")
  .passThroughOptions()
  .action((file: string, args: string[], flags) =>
    developing(file, flags, async () => (await import("./run.js")).run(file, args, flags)),
  );

addDaemonCommands(heddle);
addStatusCommands(heddle);
addListCommand(heddle);
addProducerCommands(heddle);
addRunCommands(heddle);
addCacheCommands(heddle);
addTenantCommands(heddle);
addNodeCommands(heddle);
addTargetCommands(heddle);
addSweepCommands(heddle);
addInspectCommands(heddle);
addScalingCommands(heddle);
addTokenCommands(heddle);
