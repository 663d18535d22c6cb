// The commands for the HTTP API's tokens.
import { type Command, Option } from "commander";
import { ROLES } from "../../protocol/access.js";
import { exit } from "../output.js";
import { collect } from "../flags.js";

export function addTokenCommands(heddle: Command): void {
  const token = heddle.command("token").description("create, list or revoke tokens for the HTTP API and the dashboard");
  const tokens = (): Promise<typeof import("./tokens.js")> => import("./tokens.js");

  token
    .command("create")
    .description("print a new token, once; from the first on, every HTTP caller needs one")
    .requiredOption("--user <name>", "whose it is, as the tenant file names users")
    .option("--group <name>", "one of that user's groups; may be repeated (default: one of the user's name)", collect)
    .addOption(new Option("--role <role>", "the most that it may do").choices(ROLES).default("view"))
    .option("--json", "print JSON")
    .action(async (flags) => exit(await (await tokens()).create(flags)));

  token
    .command("list")
    .description("show each token's id, user, groups and role")
    .option("--json", "print JSON")
    .action(async (flags) => exit(await (await tokens()).list(flags)));

  token
    .command("revoke")
    .description("end a token at once, on every replica")
    .argument("<id>", `as "heddle token list" shows it`)
    .action(async (id: string) => exit(await (await tokens()).revoke(id)));
}
