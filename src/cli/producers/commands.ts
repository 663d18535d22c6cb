// The commands for deployments and producers' messages.
import type { Command } from "commander";
import { UsageError } from "../../protocol/errors.js";
import { counted } from "../../protocol/format.js";
import { parseCount } from "../../protocol/units.js";
import { parseName } from "../../config/settings.js";
import { developing, withDevelopingFlags } from "../developing/flags.js";
import { collect, parsePartition, parseTenantQueue } from "../flags.js";
import { exit, printJsonLine } from "../output.js";

export function addProducerCommands(heddle: Command): void {
  const named = (flag: string) => (text: string) => parseName(text, flag);

  withDevelopingFlags(heddle.command("deploy"), "deploy")
    .description("make a file's tasks callable by producers; or roll a deployment back, or remove it")
    .argument("[file]", "the module that declares the tasks")
    .requiredOption("--name <name>", "the deployment", named("--name"))
    .option("--queue <path>", "its tenant queue (default: the one it has, or root.default)", parseTenantQueue)
    .option("--user <name>", "as whom it is placed and limited (default: you)")
    .option(
      "--partition <name>",
      "its partition, or several with commas, among which keys are spread (default: those it has, or default)",
      (text) => [...new Set(text.split(",").map(parsePartition))].sort(),
    )
    .option("--keep <n>", "how many versions stay, this one included", (text) => parseCount(text, "--keep", 1), 3)
    .option("--env <name=value>", "a variable for its executors (repeatable, like the next three)", collect)
    .option("--env-from-node <name[=node's name]>", "a secret: a variable that is read on each node", collect)
    .option("--package <spec>", "a package that each node installs with npm", collect)
    .option("--file <path>", "a file, a folder or an s3:// archive to ship as well; !PATH leaves one out", collect)
    .option(
      "--allow-file <s3://bucket/prefix/>",
      "where a message's $file may be (repeatable; default: nowhere)",
      collect,
    )
    .option("--dry-run", "import it, list its tasks and the files that would be shipped, and change nothing")
    .option("--rollback [version]", "make the version before the current one, or this one, current")
    .option("--remove", "remove the deployment; work in flight is finished")
    .option("--json", "print JSON")
    .action((file: string | undefined, flags) =>
      developing(file, flags, async () => exit(await (await import("./deploy.js")).deploy(file, flags))),
    );

  heddle
    .command("submit")
    .description("publish one task, or the messages of a JSON or JSON Lines file (- is standard input)")
    .usage("[options] DEPLOYMENT TASK [ARGUMENT...] | [options] FILE")
    .argument("[words...]", "each argument of a task is JSON, or else text")
    .option("--deployment <name>", "for messages that name none", named("--deployment"))
    .option("--key <key>", "the key of a single task")
    .option("--ttl <duration>", "for messages that have none")
    .option("--retry", "run keys that have failed again")
    .option("--wait", "print the answers as they come; exit with 1 if any is an error")
    .option("--json", "print JSON Lines, as it always does")
    .action(async (words: string[], flags) => exit(await (await import("./submit.js")).submit(words, flags)));

  heddle
    .command("result")
    .description("print a key's answer; exit with 1 if it failed or is unknown, and with 2 if it has not ended")
    .argument("<key>")
    .option(
      "--deployment <name>",
      "where to look (default: the tenant queue and every deployment)",
      named("--deployment"),
    )
    .option("--queue <path>", "the tenant queue of a key that the SDK submitted", parseTenantQueue)
    .option("--wait", "wait for its end")
    .option("--json", "print JSON, as it always does")
    .action(async (key: string, flags) => {
      const answer = await (await import("../../cluster/admin/results.js")).findResult(key, flags);
      printJsonLine(answer);
      exit("ok" in answer ? Number(!answer.ok) : 2);
    });

  heddle
    .command("send")
    .description("send a message to the workflow that has a key; exit with 1 if that has ended")
    .argument("<key>")
    .argument("<name>", "as the workflow gives it to receive()")
    .argument("[value]", "JSON, or else text")
    .option("--id <id>", "a second message with this id does not count")
    .option("--deployment <name>", "for the key of a producer's message", named("--deployment"))
    .option("--queue <path>", "the tenant queue of a key that the SDK submitted", parseTenantQueue)
    .option("--partition <name>", "its partition (default: the deployment's, or default)", parsePartition)
    .option("--json", "print JSON")
    .action(async (key: string, name: string, value: string | undefined, flags) =>
      exit(await (await import("./send.js")).send({ key, name }, value, flags)),
    );

  heddle
    .command("resend")
    .description("publish dead letters again, each on the broker that it came from")
    .argument("[ids...]", `as "heddle list dead-letters" shows them`)
    .option("--all", "all of them")
    .option("--discard", "delete them instead")
    .action(async (ids: string[], { all = false, discard = false }) => {
      if (all === ids.length > 0) throw new UsageError("Give the ids of dead letters, or --all.");
      const { clearDeadLetters } = await import("../../cluster/admin/messages.js");
      const messages = counted(await clearDeadLetters(ids, discard ? "discard" : "resend"), "message");
      console.log(discard ? `Discarded ${messages}.` : `Sent ${messages} again.`);
      exit(0);
    });
}
