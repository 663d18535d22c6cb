// The reference of commands: what each one's --help says.
import type { Argument, Command, Option } from "commander";
import { heddle } from "../../src/cli/commands.js";
import { code, generatedFrom, table } from "./markdown.js";

const INTRODUCTION = `Each command prints the same with \`--help\`, and \`heddle --version\` prints the release. Commands find
their cluster through the [settings](settings.md). Given bad input, a command prints one sentence on standard error and
exits with a code other than 0. The [manual's index](../README.md) leads to guides that show the commands in use.`;

const nameOf = (command: Command): string => (command.parent ? `${nameOf(command.parent)} ` : "") + command.name();
const runnable = (command: Command): Command[] =>
  command.commands.length > 0 ? command.commands.flatMap(runnable) : [command];
/** Help is plain text, in which these mean nothing. */
const escaped = (text: string): string => text.replace(/[*<]/g, "\\$&");

function meaningOf(input: Argument | Option): string {
  const { description, argChoices, defaultValue, defaultValueDescription } = input;
  const notes = [
    "mandatory" in input && input.mandatory && "required",
    argChoices && `one of ${argChoices.map(code).join(", ")}`,
    defaultValue !== undefined && `default: ${code(defaultValueDescription ?? String(defaultValue))}`,
  ].filter(Boolean);
  return description && notes.length > 0
    ? `${escaped(description)} (${notes.join("; ")})`
    : escaped(description) || notes.join("; ");
}

function sectionOf(command: Command): string[] {
  const rows = [
    ...command.registeredArguments.map((argument) => [code(argument.name()), meaningOf(argument)]),
    ...command.options.map((option) => [code(option.flags), meaningOf(option)]),
  ].filter(([, meaning]) => meaning);
  const about = escaped(command.description());
  return [
    `## ${nameOf(command)}`,
    `${about.charAt(0).toUpperCase()}${about.slice(1)}.`,
    `\`\`\`text\n${nameOf(command)} ${command.usage()}\n\`\`\``,
    rows.length > 0 ? table(["argument or flag", "meaning"], rows) : "",
  ];
}

export function commandsPage(): string {
  const commands = runnable(heddle);
  const contents = commands.map((command) => [
    `[${code(nameOf(command))}](#${nameOf(command).replaceAll(" ", "-")})`,
    escaped(command.description()),
  ]);
  const opening = ["# Commands", generatedFrom("the commands in src/cli"), INTRODUCTION];
  return [...opening, table(["command", "what it does"], contents), ...commands.flatMap(sectionOf)].join("\n\n");
}
