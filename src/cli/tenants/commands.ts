// The commands for the tenant file.
import type { Command } from "commander";
import { exit } from "../output.js";

export function addTenantCommands(heddle: Command): void {
  const config = heddle.command("config").description("check or apply a tenant file, in YuniKorn's format");
  const onFile = (name: "validate" | "apply", description: string): void =>
    void config
      .command(name)
      .description(description)
      .argument("<file>")
      .option("--json", "print JSON")
      .action(async (file: string, flags) => exit(await (await import("./config.js"))[name](file, flags)));
  onFile("validate", "say whether it is valid, and if not, where and why");
  onFile("apply", "make it the cluster's, whole; an invalid one changes nothing");
}
